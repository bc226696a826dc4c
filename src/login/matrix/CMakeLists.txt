rollcall_folder(login/matrix PUBLIC rollcall_login_launch rollcall_report_model rollcall_workload rollcall_yaml
                PRIVATE rollcall_collectives rollcall_judge rollcall_report_export rollcall_store rollcall_tuning
                        ZLIB::ZLIB)
