#include "login/check/gate/worker.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <list>
#include <thread>

#include "core/bytes.hpp"
#include "core/errors.hpp"
#include "core/local_hostname.hpp"
#include "core/text.hpp"
#include "core/version.hpp"
#include "judge/faults.hpp"
#include "login/check/gate/stored_gate.hpp"
#include "login/launch/test_names.hpp"
#include "store/owner.hpp"
#include "store/results_reader.hpp"
#include "store/row_log.hpp"
#include "store/run_writer.hpp"
#include "system/child.hpp"
#include "system/detached_call.hpp"
#include "system/pipe.hpp"
#include "system/system_files.hpp"

namespace rollcall::gate {
namespace {

namespace fs = std::filesystem;

/// A job that has just ended may keep the disk busy, so /dev/shm comes before /tmp. Either may be read-only or full.
fs::path make_temporary_folder() {
    constexpr std::uint64_t needed_bytes = 4 * MiB;
    for (const std::string& parent : Argv{value_of(current_environment(), "TMPDIR"), "/dev/shm", "/tmp"}) {
        struct statvfs space {};
        if (!parent.starts_with('/') || statvfs(parent.c_str(), &space) != 0) continue;
        const bool is_full = space.f_blocks > 0 && space.f_bavail * space.f_frsize < needed_bytes;
        std::string name = parent + "/rollcall-gate-XXXXXX";
        if (!is_full && mkdtemp(name.data()) != nullptr) return name;
    }
    throw Failure("cannot write in $TMPDIR, /dev/shm or /tmp; make one of them writable");
}

/// A file server that does not answer must not keep the host from being tested.
void require_place_for(const fs::path& results) {
    const auto has_place = [results] {
        std::error_code ignored;
        return fs::is_directory(fs::absolute(results, ignored).parent_path(), ignored) &&
               !fs::is_directory(results, ignored);
    };
    if (!call_within(0.5, has_place).value_or(true))
        throw UsageError(fmt::format("--results needs a file in a folder that exists, not '{}'", results.string()));
}

/// What a test has found so far. A test that is stuck in the driver never stores its run, but has a row log.
std::optional<RunRecord> read_record(const fs::path& file) {
    std::vector<store::DeadLog> logs;
    for (const auto& sibling : store::siblings_of(file, store::log_kind)) {
        if (auto log = store::read_log(sibling.path); log && log->record) logs.push_back(std::move(*log));
    }
    store::sort_logs(logs);
    if (!logs.empty()) return logs.front().record;
    if (!fs::exists(file)) return std::nullopt;
    ResultsReader reader(file);
    return reader.size() == 0 ? std::nullopt : std::optional(reader.record(0, Timings::read));
}

std::string describe_crash(const std::string& program, int exit_code, const fs::path& errors_file) {
    const std::string errors = system_files::read_bytes(errors_file);
    std::string first = errors.substr(0, errors.find('\n'));
    // The loader names the missing library only after a long introduction.
    constexpr std::string_view introduction = "shared libraries: ";
    if (const std::size_t at = first.find(introduction); at != std::string::npos)
        first.erase(0, at + introduction.size());
    return fmt::format("{} ended with code {}{}{}", program, exit_code, first.empty() ? "" : ": ", first);
}

class Worker {
public:
    Worker(const GateOptions& options, const Stopwatch& clock, const std::function<void(const Answer&)>& send)
        : options_(options), times_(plan_times(options.time_limit_s)), clock_(clock), send_(send) {}

    void run() {
        try {
            if (options_.results) require_place_for(*options_.results);
        } catch (const UsageError& error) {
            return send_(make_answer(Status::usage, error.what()));
        }
        try {
            folder_ = make_temporary_folder();
            run_tests();
        } catch (const std::exception& error) {
            runs_.interruption = error.what();
        }
        send_unstored(runs_);
        std::error_code ignored;
        if (!folder_.empty()) fs::remove_all(folder_, ignored);
        if (options_.results && signals_.first() == 0) store_results();
    }

private:
    void run_tests() {
        if (!run_test(preflight_test())) return;
        const RunRecord& preflight = runs_.records.front();
        if (preflight.ranks.empty() || !faults_of(preflight).empty()) return;
        if (run_test(load_test(times_)) && needs_speed_test(runs_)) run_test(speed_test(times_));
    }

    /// Returns whether the test ended by itself, with a record.
    bool run_test(const GateTest& test) {
        const fs::path file = folder_ / fmt::format("{}.h5", children_.size());
        const fs::path errors_file = folder_ / "errors";
        Argv argv{find_program(test.program), "--results", file};
        argv.insert(argv.end(), test.flags.begin(), test.flags.end());
        const int errors = open(errors_file.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
        Child& child = children_.emplace_back(
            argv, ChildSetup{.err = errors,
                             .environment = environment_for_tests(current_environment(), folder_.string()),
                             .orphan_signal = SIGKILL});
        close(errors);

        const bool has_ended = wait_for(child, times_.stop_s, true);
        if (!has_ended) {
            child.signal(SIGTERM);
            // A busy host may not leave time for another answer.
            send_unstored(with_interrupted(read_record(file)));
            wait_for(child, times_.kill_s, true);
        }
        kill(-child.pid(), SIGKILL);
        wait_for(child, std::min(clock_.elapsed_s() + 0.2, (times_.kill_s + times_.answer_s) / 2), false);

        const std::optional<RunRecord> record = read_record(file);
        if (!has_ended) {
            runs_ = with_interrupted(record);
            return false;
        }
        if (record) runs_.records.push_back(*record);
        const int code = child.exit_code().value_or(0);
        if (record && !record->run.finished.empty() && code == exit_code(record->run.verdict)) return true;
        runs_.interruption = describe_crash(test.program, code, errors_file);
        return false;
    }

    bool wait_for(Child& child, double end_s, bool ends_on_signal) {
        while (!child.exit_code() && clock_.elapsed_s() < end_s && (!ends_on_signal || signals_.first() == 0))
            std::this_thread::sleep_for(std::chrono::milliseconds(5));
        return child.exit_code().has_value();
    }

    GateRuns with_interrupted(const std::optional<RunRecord>& record) {
        GateRuns runs = runs_;
        if (record) runs.records.push_back(*record);
        runs.interruption = signals_.first() != 0 ? stopped_by_signal : time_ran_out(runs);
        return runs;
    }

    void send_unstored(const GateRuns& runs) const {
        send_(options_.results ? with_remark(decide(runs), "not stored") : decide(runs));
    }

    void store_results() {
        // There is nothing left to clean up, so the end of the gate may now end this process at once.
        sigset_t terminate;
        sigemptyset(&terminate);
        sigaddset(&terminate, SIGTERM);
        pthread_sigmask(SIG_UNBLOCK, &terminate, nullptr);
        own_run_.finished = utc_now();
        store_runs(*options_.results, records_to_store(runs_, own_run_, local_hostname()));
        send_(decide(runs_));
    }

    const GateOptions& options_;
    GateTimes times_;
    const Stopwatch& clock_;
    const std::function<void(const Answer&)>& send_;
    Run own_run_{.run_id = new_run_id(),
                 .started = utc_now(),
                 .version = std::string(version()),
                 .command = fmt::format("rollcall check --gate --time-limit {:g}", options_.time_limit_s)};
    BlockedSignals signals_;
    fs::path folder_;
    std::list<Child> children_;
    GateRuns runs_;
};

}  // namespace

void run_worker(const GateOptions& options, const Stopwatch& clock, const std::function<void(const Answer&)>& send) {
    // The process ends without destroying the worker, which would wait for a child that cannot be killed.
    std::optional<Worker> worker;
    try {
        worker.emplace(options, clock, send).run();
    } catch (const std::exception&) {
        _exit(1);  // the last answer already says that the results were not stored
    }
    _exit(0);
}

}  // namespace rollcall::gate
