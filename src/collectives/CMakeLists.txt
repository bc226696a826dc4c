# The table of collectives. Each is the file NAME.cpp here, and becomes the program NAME_test.
set(collectives allreduce allgather reducescatter broadcast reduce alltoall alltoallv gather scatter sendrecv hypercube)
set(ROLLCALL_COLLECTIVES ${collectives} PARENT_SCOPE)

list(TRANSFORM collectives APPEND .cpp OUTPUT_VARIABLE sources)
rollcall_folder(collectives SOURCES ${sources} layout.cpp registry.cpp traffic.cpp PUBLIC rollcall_kernels)
set_target_properties(rollcall_collectives PROPERTIES UNITY_BUILD OFF) # each file has its own `rounds`

list(JOIN collectives ",&" addresses)
list(JOIN collectives "," names)
set_source_files_properties(registry.cpp PROPERTIES COMPILE_DEFINITIONS
                            "ROLLCALL_COLLECTIVES=${names};ROLLCALL_COLLECTIVE_ADDRESSES=&${addresses}")
