rollcall_folder(programs/replay/judge PUBLIC rollcall_core PRIVATE rollcall_judge rollcall_ranks)
