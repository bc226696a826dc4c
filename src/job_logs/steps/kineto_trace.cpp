#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "core/errors.hpp"
#include "core/text.hpp"
#include "importer/json_events.hpp"
#include "job_logs/steps/job_steps.hpp"
#include "job_logs/steps/torch_records.hpp"
#include "system/lines.hpp"
#include "workload/limits.hpp"

namespace rollcall::job_logs::steps {
namespace {

constexpr std::size_t max_trace_calls = 1'000'000;

struct TraceEvent {
    std::string category;
    std::string thread;
    bool is_step = false;
    double start_us = 0;
    double duration_us = 0;
    std::int64_t id = -1;  ///< shared by a call and its kernel
    TorchCall call;
    int peer_rank = -1;  ///< in the job
    std::string group_name;
    std::string group_description;
    std::string group_ranks;
    int group_size = 0;
    std::string splits;
};

struct TraceGroup {
    std::string name;
    std::string description;
    std::vector<int> ranks;
};

/// The numbers of a list such as `[0, 8, 16]`. PyTorch cuts a long one short with `...`.
template <class Number>
std::vector<Number> leading_numbers(std::string_view list) {
    std::vector<Number> numbers;
    if (list.size() < 2) return numbers;
    for (const std::string& item : split_text(list.substr(1, list.size() - 2), ',')) {
        const auto number = to_number<std::int64_t>(trim(item));
        if (!number || *number < 0) break;
        numbers.push_back(static_cast<Number>(*number));
    }
    return numbers;
}

double time_in(const std::string& text) {
    const double time = to_number<double>(text).value_or(0);
    return std::isfinite(time) ? time : 0;
}

class TraceReader {
public:
    void take_value(std::string_view path, const std::string& text) {
        constexpr std::string_view events = "traceEvents/";
        constexpr std::string_view job = "distributedInfo/";
        if (path.starts_with(events)) take_event_value(path.substr(events.size()), text);
        if (path.starts_with(job)) take_job_value(path.substr(job.size()), text);
    }

    void end_object(std::string_view path) {
        if (path == "distributedInfo/pg_config") {
            listed_groups_[group_.name] = group_;
            group_ = {};
        }
        if (path != "traceEvents") return;
        if (event_.is_step && event_.category != "gpu_user_annotation")
            steps_.emplace_back(event_.start_us, event_.start_us + event_.duration_us);
        const std::string& name = event_.call.name;
        if (!name.empty() && name != "wait" && name != "init" && name != "coalesced")
            (to_lower(event_.category) == "kernel" ? kernels_ : calls_).push_back(std::move(event_));
        event_ = {};
    }

    std::size_t size() const { return std::max(calls_.size(), kernels_.size()); }

    RankRecord record(const std::string& file) {
        if (size() == 0) {
            throw UsageError(
                fmt::format("{}: the trace has no collective with its sizes. Profile a distributed job's CPU "
                            "and GPU activities, with a recent PyTorch.",
                            file));
        }
        if (record_.rank < 0 || record_.rank >= record_.world_size || record_.world_size > workload::max_workload_ranks)
            throw UsageError(fmt::format("{}: the trace has no valid rank and world_size in distributedInfo.", file));

        if (calls_.empty()) calls_ = kernels_;
        std::ranges::stable_sort(calls_, {}, &TraceEvent::start_us);
        // Some calls are made of others, as a barrier is of an allreduce, and the trace then has both.
        std::map<std::string, double> busy_until_us;
        for (TraceEvent& event : calls_) {
            double& end_us = busy_until_us.try_emplace(event.thread, event.start_us).first->second;
            if (event.start_us + event.duration_us / 2 < end_us) continue;
            end_us = event.start_us + event.duration_us;
            add_call(event);
        }
        mark_overlaps();
        mark_steps();
        record_.may_be_one_step = true;
        return std::move(record_);
    }

private:
    void take_job_value(std::string_view key, const std::string& text) {
        if (key == "rank") record_.rank = to_number<int>(text).value_or(-1);
        if (key == "world_size") record_.world_size = to_number<int>(text).value_or(0);
        if (key == "pg_config/pg_name") group_.name = text;
        if (key == "pg_config/pg_desc") group_.description = text;
        if (key == "pg_config/ranks" && !text.empty()) group_.ranks.push_back(to_number<int>(text).value_or(-1));
    }

    void take_event_value(std::string_view key, const std::string& text) {
        const auto count = [&] { return to_number<std::int64_t>(text).value_or(-1); };
        const auto number = [&] { return to_number<int>(text).value_or(-1); };
        if (key == "cat") event_.category = text;
        if (key == "name") event_.is_step = text.starts_with("ProfilerStep#");
        if (key == "tid") event_.thread = text;
        if (key == "ts") event_.start_us = time_in(text);
        if (key == "dur") event_.duration_us = time_in(text);
        if (!key.starts_with("args/")) return;
        key.remove_prefix(5);
        if (key == "External id") event_.id = count();
        if (key == "Collective name") event_.call.name = text;
        if (key == "dtype") event_.call.type = text;
        if (key == "In msg nelems") event_.call.input_count = count();
        if (key == "Out msg nelems") event_.call.output_count = count();
        if (key == "In split size") event_.splits = text;
        if (key == "Rank") event_.call.peer = number();
        if (key == "Src Rank" || key == "Dst Rank") event_.peer_rank = number();
        if (key == "Group size") event_.group_size = number();
        if (key == "Process Group Name") event_.group_name = text;
        if (key == "Process Group Description") event_.group_description = text;
        if (key == "Process Group Ranks") event_.group_ranks = text;
    }

    /// An event's own list is worked out from a start and a stride, so only evenly spaced groups have one.
    std::vector<int> members_of(const TraceEvent& event) const {
        const auto listed = listed_groups_.find(event.group_name);
        if (listed != listed_groups_.end() && !listed->second.ranks.empty()) return listed->second.ranks;
        const std::vector<std::int64_t> start = leading_numbers<std::int64_t>(event.group_ranks);
        if (start.size() < 2 || std::max(start[0], start[1]) >= record_.world_size) return {};
        std::vector<int> ranks;
        for (auto rank = start[0]; rank >= 0 && rank < record_.world_size && std::ssize(ranks) < event.group_size &&
                                   std::ssize(ranks) < record_.world_size;
             rank += start[1] - start[0])
            ranks.push_back(static_cast<int>(rank));
        return std::ssize(ranks) == event.group_size ? ranks : std::vector<int>();
    }

    /// Returns -1 for a group whose members are not known.
    int group_of(const TraceEvent& event) {
        const std::string key =
            event.group_name.empty() ? fmt::format("{} {}", event.group_size, event.group_ranks) : event.group_name;
        const auto [index, is_new] = group_indexes_.try_emplace(key, -1);
        if (!is_new || event.group_size == 1) return index->second;
        RecordedGroup group{
            .description = event.group_description, .size = record_.world_size, .own_member = record_.rank};
        if (const auto listed = listed_groups_.find(event.group_name); listed != listed_groups_.end())
            group.description = listed->second.description;
        if (event.group_size != record_.world_size) {
            group.members = members_of(event);
            group.size = static_cast<int>(group.members.size());
            group.own_member = static_cast<int>(std::ranges::find(group.members, record_.rank) - group.members.begin());
        }
        if (group.own_member == group.size) {
            record_.remarks.insert("Calls are left out in groups whose members a trace does not list.");
            return -1;
        }
        index->second = static_cast<int>(record_.groups.size());
        record_.groups.push_back(std::move(group));
        return index->second;
    }

    void add_call(TraceEvent& event) {
        const int index = group_of(event);
        if (index < 0) return;
        RecordedGroup& group = record_.groups[index];
        if (event.peer_rank >= 0) {
            const auto member = std::ranges::find(group.members, event.peer_rank) - group.members.begin();
            event.call.peer = group.members.empty() ? event.peer_rank : static_cast<int>(member);
        }
        if (!add_torch_call(record_, index, event.call)) return;
        added_.push_back(&event);
        if (record_.calls.back().name != CallName::alltoall) return;
        const std::vector<double> sent = leading_numbers<double>(event.splits);
        if (!sent.empty() && std::ranges::min(sent) < std::ranges::max(sent)) record_.calls.back().is_uneven = true;
        if (record_.calls.back().is_uneven) group.add_shares(sent);
    }

    void mark_overlaps() {
        constexpr std::size_t calls_ahead = 64;
        std::map<std::int64_t, const TraceEvent*> by_id;
        for (const TraceEvent& kernel : kernels_)
            if (kernel.id >= 0) by_id[kernel.id] = &kernel;
        if (by_id.empty() && !added_.empty())
            record_.remarks.insert("A trace has no kernels of its collectives, and so shows no overlap.");
        std::vector<const TraceEvent*> kernels;
        kernels.reserve(added_.size());
        for (const TraceEvent* call : added_) kernels.push_back(by_id.contains(call->id) ? by_id[call->id] : nullptr);
        for (std::size_t at = 0; at < kernels.size(); ++at) {
            if (kernels[at] == nullptr) continue;
            // Older traces round their times to a microsecond.
            const double end_us = kernels[at]->start_us + kernels[at]->duration_us - 1;
            for (std::size_t later = at + 1; later < std::min(at + calls_ahead, kernels.size()); ++later) {
                if (kernels[later] != nullptr && kernels[later]->start_us < end_us &&
                    record_.calls[later].group != record_.calls[at].group)
                    record_.calls[at].overlaps = true;
            }
        }
    }

    void mark_steps() {
        if (steps_.empty()) return;
        std::ranges::sort(steps_);
        const auto mark = [&](double time_us) {
            record_.step_marks.push_back(std::ranges::lower_bound(added_, time_us, {}, &TraceEvent::start_us) -
                                         added_.begin());
        };
        for (const auto& step : steps_) mark(step.first);
        mark(std::max(steps_.back().first, steps_.back().second));
    }

    TraceEvent event_;
    TraceGroup group_;
    std::map<std::string, TraceGroup> listed_groups_;
    std::vector<TraceEvent> calls_;
    std::vector<TraceEvent> kernels_;
    std::vector<std::pair<double, double>> steps_;
    RankRecord record_;
    std::map<std::string, int> group_indexes_;
    std::vector<const TraceEvent*> added_;  ///< the event of each call in the record
};

}  // namespace

RankRecord read_kineto_trace(std::istream& bytes, const std::string& file) {
    TraceReader trace;
    const JsonListener listener{
        .on_value = [&](const std::string& path, const std::string& text) { trace.take_value(path, text); },
        .on_object_end =
            [&](const std::string& path) {
                trace.end_object(path);
                if (trace.size() <= max_trace_calls) return;
                throw UsageError(fmt::format("{}: the trace has more than {} collectives. Profile fewer steps.", file,
                                             max_trace_calls));
            }};
    LineReader text(bytes, file);
    std::uint64_t lines = 0;
    // The events are not in the order of time, so any part of a step may be in what is lost.
    if (!read_json_document(text.text(), listener, lines)) {
        throw UsageError(fmt::format(
            "{}: the trace is cut short, or is not valid JSON, at line {}. Copy or record it again.", file, lines + 1));
    }
    return trace.record(file);
}

}  // namespace rollcall::job_logs::steps

bool rollcall::job_logs::is_kineto_trace(std::string_view start) {
    // Without its zero bytes, UTF-16 reads as ASCII.
    std::string text(start);
    std::erase(text, '\0');
    const std::size_t first = text.find_first_not_of(" \t\r\n\xEF\xBB\xBF\xFF\xFE");
    if (first == std::string::npos || text[first] != '{') return false;
    const auto has_key = [&](const char* key) { return text.find(fmt::format(R"("{}")", key)) != std::string::npos; };
    return has_key("traceEvents") || has_key("distributedInfo") || has_key("deviceProperties");
}
