rollcall_folder(job_logs/dumps PUBLIC rollcall_core PRIVATE rollcall_system)
