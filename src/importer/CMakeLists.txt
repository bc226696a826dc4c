rollcall_folder(importer PUBLIC rollcall_nccl_log rollcall_system PRIVATE ZLIB::ZLIB)
