#include "programs/sweep/sweep_loop.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <utility>

#include "control/exchange.hpp"
#include "core/duration.hpp"
#include "core/text.hpp"
#include "judge/host_groups.hpp"
#include "measure/retiming.hpp"
#include "system/suspension.hpp"

namespace rollcall {
namespace {

/// A fault that recurs for hours must not fill the memory. The rows still count its wrong elements.
constexpr int max_findings_per_rank = 16;

constexpr int cycles_to_confirm_slow_group = 5;

/// A status line on a terminal that is overwritten in place.
class ProgressLine {
public:
    ProgressLine(const OutputQueue& output, bool is_process_0)
        : output_(output), is_shown_(is_process_0 && isatty(STDERR_FILENO) == 1) {}

    void show(const std::string& text) {
        // While the terminal is stopped, updates are dropped, and only the clearing of the line is queued.
        if (!is_shown_ || text == text_ || (!text.empty() && !output_.is_empty())) return;
        output_.print_error(fmt::format("\r{:{}}\r", text, text_.size()));
        text_ = text;
    }

private:
    const OutputQueue& output_;
    bool is_shown_;
    std::string text_;
};

}  // namespace

bool SweepLoop::run(std::span<const std::uint64_t> sizes) {
    const bool completed = plan_.method.is_soak() ? run_soak(sizes) : run_cycles(sizes);
    if (completed) remeasure_slow_groups(sizes);
    if (completed && transport_ != nullptr) transport_->review(TransportMonitor::Stage::every_point_ran);
    if (!completed)
        recorder_.add({}, {{Verdict::incomplete, -1, "",
                            "--require-transport ended the run early, so some sizes were not tested. Fix the "
                            "transport, and run the test again."}});
    return completed;
}

bool SweepLoop::run_cycles(std::span<const std::uint64_t> sizes) {
    const int cycles = plan_.method.cycles;
    for (const TypeAndOp& type_and_op : plan_.types_and_ops) {
        for (const int root : plan_.roots) {
            for (std::int64_t cycle = 0; cycles == Method::endless || cycle < cycles; ++cycle) {
                const bool is_last_series = cycles == Method::endless ||
                                            (&type_and_op == &plan_.types_and_ops.back() && root == plan_.roots.back());
                for (const std::uint64_t bytes : sizes) {
                    if (!review_transport(is_last_series && cycle > 0)) return false;
                    measure({type_and_op, root, bytes, cycle});
                }
                if (cycles != Method::endless || broadcast(control_, recorder_.has_reader())) continue;
                recorder_.add({}, {{Verdict::incomplete, -1, "",
                                    "the endless cycles (-N 0) ended because the output has no reader. Send the output "
                                    "to a file, or give -N a count."}});
                return true;
            }
        }
    }
    return true;
}

void SweepLoop::remeasure_slow_groups(std::span<const std::uint64_t> sizes) {
    if (options_.group_hosts == 0 || plan_.method.is_soak() || plan_.method.cycles == Method::endless) return;
    const auto has_suspect = [&] {
        const RunRecord record = recorder_.record();
        const double tolerance = options_.group_tolerance.value_or(default_group_tolerance(ranks_));
        return std::ranges::any_of(compare_host_groups(record.rows, ranks_, tolerance), &GroupComparison::is_ever_slow);
    };
    for (int cycle = plan_.method.cycles; cycle < cycles_to_confirm_slow_group; ++cycle) {
        if (!broadcast(control_, control_.is_process_0() && has_suspect())) return;
        for (const TypeAndOp& type_and_op : plan_.types_and_ops) {
            for (const int root : plan_.roots) {
                for (const std::uint64_t bytes : sizes) measure({type_and_op, root, bytes, cycle});
            }
        }
    }
}

// Process 0's clock decides when the soak ends. Every point runs at least once, however short the duration.
bool SweepLoop::run_soak(std::span<const std::uint64_t> sizes) {
    const Method& method = plan_.method;
    const std::uint64_t points_per_type_and_op = sizes.size() * plan_.roots.size();
    const std::uint64_t points = points_per_type_and_op * plan_.types_and_ops.size();
    RunningTime clock;
    ProgressLine progress(recorder_.output(), control_.is_process_0());
    double summary_due_s = method.summary_s;
    for (std::uint64_t done = 0;;) {
        if (!review_transport(done / points > 0)) {
            progress.show("");
            recorder_.summarise();
            return false;
        }
        const bool has_finding = measure({plan_.types_and_ops[done % points / points_per_type_and_op],
                                          plan_.roots[done % points_per_type_and_op / sizes.size()],
                                          sizes[done % sizes.size()], static_cast<std::int64_t>(done / points)});
        const double now_s = broadcast(control_, clock.elapsed_s());
        const bool is_over = ++done >= points && now_s >= method.duration_s;
        if (is_over || has_finding || now_s >= summary_due_s) {
            progress.show("");
            recorder_.summarise();
            summary_due_s = (std::floor(now_s / method.summary_s) + 1) * method.summary_s;
        }
        if (is_over) return true;
        progress.show(fmt::format("soaking: {} of {}, {} wrong", format_duration(now_s),
                                  format_duration(method.duration_s), wrong_));
    }
}

// NCCL makes most of its connections early, so the log is read after 1, 2, 4, 8... points, and after the first cycle.
bool SweepLoop::review_transport(bool every_point_ran) {
    const bool has_just_finished_cycle = every_point_ran && !std::exchange(had_every_point_run_, true);
    const bool is_due = std::has_single_bit(points_begun_++) || has_just_finished_cycle;
    using Stage = TransportMonitor::Stage;
    return transport_ == nullptr || !is_due ||
           transport_->review(every_point_ran ? Stage::every_point_ran : Stage::some_points_ran);
}

// Each row is sent to the standbys before it is printed, so that they can store every printed row if process 0 dies.
bool SweepLoop::measure(const Point& point) {
    std::string remarks;
    bool has_finding = false;
    for (const bool in_place : plan_.in_place) {
        std::pair<Row, std::vector<Finding>> result;
        if (const auto measurement = row_runner_.measure(point, in_place)) {
            result = {measurement->row, judge_wrong_data(*measurement, point)};
            if (measurement->includes_suspension && !std::exchange(has_reported_suspension_, true))
                result.second.push_back(suspended_too_often(describe(result.first)));
            recorder_.add_row(result.first, result.second);
            if (options_.prints_traffic) remarks += format_traffic(plan_.call(point, in_place), result.first.time_us);
        }
        result = broadcast(control_, result);
        if (!control_.is_process_0()) recorder_.add_row(result.first, result.second);
        wrong_ += std::max<std::int64_t>(result.first.wrong, 0);
        has_finding = has_finding || !result.second.empty();
    }
    control_.barrier();
    recorder_.end_line(remarks);
    return has_finding;
}

std::vector<Finding> SweepLoop::judge_wrong_data(const Measurement& measurement, const Point& point) {
    if (measurement.mismatches.empty()) return {};
    std::vector<std::string> argv = relaunch_argv_;
    const BackendKind backend = ranks_.front().device < 0 ? BackendKind::mpi : BackendKind::nccl;
    std::ranges::move(repeat_flags(options_, backend, point, measurement.row.in_place, static_cast<int>(ranks_.size())),
                      std::back_inserter(argv));
    const Method& method = plan_.method;
    std::vector<Finding> findings =
        judge_mismatches(measurement.row, measurement.mismatches, ranks_,
                         {plan_.collective->reduces, plan_.collective->shares_output,
                          call_order(method, options_.measure), shell_line(argv), measurement.row.in_place});
    const bool may_recur = method.is_soak() || method.cycles == Method::endless || point.cycle > 0;
    std::erase_if(findings, [&](const Finding& finding) {
        int& count = findings_by_rank_[finding.rank];
        count = std::min(count, max_findings_per_rank) + 1;
        return may_recur && count > max_findings_per_rank;
    });
    return findings;
}

}  // namespace rollcall
