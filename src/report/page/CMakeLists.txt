rollcall_folder(report/page PUBLIC rollcall_report_model)
