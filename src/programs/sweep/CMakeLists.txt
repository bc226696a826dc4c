rollcall_folder(programs/sweep PUBLIC rollcall_runner)
