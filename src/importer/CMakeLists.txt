rollcall_folder(importer PUBLIC rollcall_nccl_log rollcall_system
                PRIVATE rollcall_collectives rollcall_judge rollcall_store)
