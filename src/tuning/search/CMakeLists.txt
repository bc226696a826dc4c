rollcall_folder(tuning/search PUBLIC rollcall_core)
