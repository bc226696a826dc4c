rollcall_folder(core PUBLIC fmt::fmt nlohmann_json::nlohmann_json PRIVATE Threads::Threads)
set_source_files_properties(version.cpp PROPERTIES COMPILE_DEFINITIONS ROLLCALL_VERSION="${PROJECT_VERSION}")
