add_subdirectory(judge)
add_subdirectory(load)
rollcall_folder(programs/replay PUBLIC rollcall_programs_groups rollcall_workload rollcall_programs_replay_judge
                                       rollcall_programs_replay_load
                PRIVATE rollcall_vendors)
