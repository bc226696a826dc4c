# The GPU vendor is a folder here. It adds its sources to this library, and its description to rollcall_core.
rollcall_folder(vendors PUBLIC rollcall_backends rollcall_control PRIVATE rollcall_nccl_log)
# librollcall.so hides the symbols of every folder. It compiles these sources itself, so that a library can look them up.
add_library(rollcall_exports INTERFACE)
add_subdirectory(nvidia)
