rollcall_folder(job_logs
    PUBLIC rollcall_job_logs_messages rollcall_job_logs_steps
    PRIVATE rollcall_job_logs_dumps rollcall_login_hosts rollcall_system Threads::Threads)
