rollcall_folder(core
    SOURCES bytes.cpp comparison.cpp data_type.cpp duration.cpp environment.cpp matrix_plan.cpp records.cpp reduce_op.cpp statistics.cpp
            fabric_record.cpp host_names.cpp number_ranges.cpp output_queue.cpp own_host.cpp quantile.cpp secrets.cpp text.cpp
            utc_text.cpp verdict.cpp version.cpp write_all.cpp
    PUBLIC fmt::fmt nlohmann_json::nlohmann_json
    PRIVATE Threads::Threads)
set_source_files_properties(version.cpp PROPERTIES COMPILE_DEFINITIONS ROLLCALL_VERSION="${PROJECT_VERSION}")
