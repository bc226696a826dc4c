rollcall_folder(programs/replay/judge PUBLIC rollcall_judge PRIVATE rollcall_ranks)
