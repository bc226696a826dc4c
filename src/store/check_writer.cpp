#include "store/check_writer.hpp"

#include <utility>

#include "core/condensed.hpp"
#include "core/errors.hpp"
#include "store/destination.hpp"
#include "store/log_format.hpp"
#include "store/row_log.hpp"
#include "store/whole_runs.hpp"

namespace rollcall {

CheckWriter::CheckWriter(const std::filesystem::path& file, const RunRecord& check)
    : writer_(file, check), file_(store::follow_links(file)), condenses_(check.run.hosts > max_hosts_stored_whole) {}

void CheckWriter::checkpoint(const RunRecord& check) {
    try {
        writer_.log_record(check);
    } catch (const Failure&) {
        // Nothing is lost yet: `publish` stores the last record, or says that it could not.
    }
}

void CheckWriter::add_stage(RunRecord stage) {
    if (condenses_) stage = move_out_of_file(std::move(stage));
    try {
        store::RowLog log(file_, {.run = stage.run, .facts = stage.facts});
        log.add(store::whole_entry(stage));
    } catch (const Failure&) {
        // As in `checkpoint`.
    }
    stages_.push_back(std::move(stage));
}

void CheckWriter::publish(const RunRecord& check) { writer_.publish(check, stages_); }

RunRecord CheckWriter::move_out_of_file(RunRecord stage) {
    std::filesystem::path whole;
    try {
        whole = store::store_whole_run(file_, stage);
    } catch (const Failure&) {
        return stage;  // A larger results file is better than a run that is lost.
    }
    whole_runs_ = (file_.parent_path() / whole).parent_path();
    return condensed(std::move(stage), whole.string());
}

}  // namespace rollcall
