rollcall_folder(system PUBLIC rollcall_core Iconv::Iconv PRIVATE ZLIB::ZLIB)
