#pragma once

#include "job_logs/steps/recorded_steps.hpp"
#include "workload/workload.hpp"

namespace rollcall::job_logs::steps {

/// A kind of record, and what it can show.
struct Source {
    const char* name;
    const char* longer_record;  ///< how to record more steps
    bool has_ops_and_roots = false;
    bool has_overlap = false;
};

struct SourceWorkload {
    workload::Workload workload;
    bool is_certain = false;  ///< it shows a whole step of every pipeline stage
};

/// The workload that one source gives, with its comments. Throws UsageError, whose text goes after the source's name.
SourceWorkload workload_from(const RecordedSteps& recorded, const Source& source, const std::string& name);

}  // namespace rollcall::job_logs::steps
