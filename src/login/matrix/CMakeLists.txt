rollcall_folder(login/matrix PUBLIC rollcall_login_launch rollcall_report_model
                PRIVATE rollcall_collectives rollcall_report_export rollcall_store yaml-cpp::yaml-cpp ZLIB::ZLIB)
