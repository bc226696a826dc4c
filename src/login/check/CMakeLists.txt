rollcall_folder(login/check PUBLIC rollcall_judge rollcall_login_matrix rollcall_report_terminal
                PRIVATE rollcall_store rollcall_topology_file)
