rollcall_folder(job_logs/steps PUBLIC rollcall_job_logs_dumps rollcall_workload
                PRIVATE rollcall_importer rollcall_nccl_log rollcall_system)
