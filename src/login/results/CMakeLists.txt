rollcall_folder(login/results PUBLIC rollcall_store
                PRIVATE rollcall_compare rollcall_login_launch rollcall_report_terminal rollcall_system)
