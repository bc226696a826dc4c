#include "job_logs/steps/rank_step.hpp"

#include <algorithm>
#include <cstdlib>
#include <limits>
#include <map>
#include <optional>
#include <tuple>

#include "job_logs/steps/repetition.hpp"

namespace rollcall::job_logs::steps {
namespace {

using Calls = std::vector<RecordedCall>;

/// Losses, norms and counters have at most this many elements.
constexpr std::uint64_t scalars_count = 256;

bool is_scalars(const RecordedCall& call) { return call.count <= scalars_count && call.name != CallName::alltoall; }

bool reduces_scalars(const RecordedCall& call) { return is_scalars(call) && call.name == CallName::allreduce; }

bool reduces_tensors(const RecordedCall& call) {
    return !is_scalars(call) && (call.name == CallName::allreduce || call.name == CallName::reducescatter);
}

std::uint64_t token_of(const RecordedCall& call, bool with_size) {
    const std::uint64_t kind =
        static_cast<int>(call.name) << 16 | static_cast<int>(call.type) << 8 | static_cast<int>(call.op);
    const bool has_size = with_size && call.name != CallName::alltoall;
    return mixed(mixed(mixed(mixed(0, call.group), call.peer), kind), has_size ? call.count : 0);
}

Tokens tokens_of(const Calls& calls, bool with_sizes) {
    Tokens tokens(calls.size());
    std::ranges::transform(calls, tokens.begin(), [&](const auto& call) { return token_of(call, with_sizes); });
    return tokens;
}

/// Where a step comes in a record.
struct StepPlaces {
    std::size_t length = 0;
    std::vector<std::size_t> starts;
};

/// One layer or microbatch also repeats, but the gradients are then reduced outside it.
bool leaves_out_gradients(const RankRecord& record, const StepPlaces& places) {
    constexpr double bucket_bytes = 16 << 20;
    const auto bytes = [](const RecordedCall& call) { return static_cast<double>(call.count * bytes_of(call.type)); };
    std::vector<bool> reduces_in(record.groups.size());
    double step_bytes = 0;
    for (const RecordedCall& call : std::span(record.calls).subspan(places.starts.front(), places.length)) {
        step_bytes += bytes(call);
        if (reduces_tensors(call)) reduces_in[call.group] = true;
    }
    const auto after_start_up = std::span(record.calls).subspan(record.begins_with_job ? places.starts.front() : 0);
    return std::ranges::any_of(after_start_up, [&](const RecordedCall& call) {
        return reduces_tensors(call) && !reduces_in[call.group] &&
               bytes(call) >= std::min(step_bytes / 100, bucket_bytes);
    });
}

/// The most common of the steps that the source marks, and of those the longest.
std::optional<StepPlaces> marked_step(const RankRecord& record) {
    const Tokens tokens = tokens_of(record.calls, false);
    std::map<Tokens, StepPlaces> alike;
    for (std::size_t mark = 1; mark < record.step_marks.size(); ++mark) {
        const std::size_t begin = record.step_marks[mark - 1];
        const auto step = std::span(tokens).subspan(begin, record.step_marks[mark] - begin);
        if (step.empty()) continue;
        StepPlaces& places = alike[{step.begin(), step.end()}];
        places.length = step.size();
        places.starts.push_back(begin);
    }
    const auto best = std::ranges::max_element(
        alike, {}, [](const auto& each) { return std::pair(each.second.starts.size(), each.second.length); });
    if (best == alike.end() || leaves_out_gradients(record, best->second)) return std::nullopt;
    return best->second;
}

/// A job that logs every Nth step repeats only after N steps. Its steps differ in nothing but calls of scalars, and
/// unlike layers they each reduce some. Returns the shortest of them, or else `period` itself.
Tokens without_occasional_calls(const Calls& calls, const Tokens& tokens, const Repetition& period) {
    const auto place = [&](std::size_t offset) { return period.begin + offset % period.period; };
    const auto tokens_between = [&](std::size_t begin, std::size_t end) {
        Tokens between;
        for (std::size_t offset = begin; offset < end; ++offset) between.push_back(tokens[place(offset)]);
        return between;
    };
    Tokens large;
    std::vector<std::size_t> offsets;
    for (std::size_t offset = 0; offset < period.period; ++offset) {
        if (is_scalars(calls[place(offset)])) continue;
        large.push_back(tokens[place(offset)]);
        offsets.push_back(offset);
    }
    Tokens step = tokens_between(0, period.period);
    if (large.empty()) return step;
    offsets.push_back(offsets.front() + period.period);
    const std::size_t stride = shortest_period(large);
    for (std::size_t first = 0; first < large.size() && stride < large.size(); first += stride) {
        bool ends_step = false;
        for (std::size_t offset = offsets[first]; offset < offsets[first + stride]; ++offset)
            ends_step |= reduces_scalars(calls[place(offset)]);
        if (!ends_step) return tokens_between(0, period.period);
        if (offsets[first + stride] - offsets[first] < step.size())
            step = tokens_between(offsets[first], offsets[first + stride]);
    }
    return step;
}

std::optional<StepPlaces> repeated_step(const RankRecord& record) {
    // A job may begin by broadcasting each of its many parameters.
    std::vector<bool> is_broadcast;
    is_broadcast.reserve(record.calls.size());
    for (const RecordedCall& call : record.calls) is_broadcast.push_back(call.name == CallName::broadcast);
    Tokens tokens = tokens_of(record.calls, true);
    Repetition found = longest_repetition(tokens, is_broadcast, record.begins_with_job);
    if (found.length < tokens.size()) {
        // Where sizes change from step to step, only a part of a step repeats with its sizes.
        Tokens unsized = tokens_of(record.calls, false);
        const Repetition other = longest_repetition(unsized, is_broadcast, record.begins_with_job);
        const bool has_one_kind = other.period == 1 && found.period > 1;
        const bool is_longer = other.length > found.length && other.period >= found.period;
        if (is_longer || (other.length > 2 * found.length && !has_one_kind)) {
            tokens = std::move(unsized);
            found = other;
        }
    }
    if (found.period == 0) return std::nullopt;

    const Tokens step = without_occasional_calls(record.calls, tokens, found);
    StepPlaces places{step.size(), occurrences(step, tokens)};
    if (places.starts.empty()) places = {found.period, {found.begin}};
    const std::size_t start_up = record.begins_with_job ? std::min(found.begin, places.starts.front()) : 0;
    const auto early_calls = static_cast<std::size_t>(
        std::count(is_broadcast.begin(), is_broadcast.begin() + static_cast<std::ptrdiff_t>(start_up), false));
    const std::size_t explained = std::max(found.length, places.starts.size() * places.length);
    const bool explains_record = explained * 2 > tokens.size() - start_up && explained * 4 >= early_calls;
    if (!explains_record) return std::nullopt;
    return places;
}

/// Each call has its median size, and overlaps if it does so in at least half of the steps.
Calls typical_step(const Calls& calls, const StepPlaces& places) {
    Calls step;
    std::vector<std::uint64_t> counts;
    for (std::size_t offset = 0; offset < places.length; ++offset) {
        RecordedCall call = calls[places.starts.front() + offset];
        std::size_t overlapping = 0;
        counts.clear();
        for (const std::size_t start : places.starts) {
            counts.push_back(calls[start + offset].count);
            overlapping += calls[start + offset].overlaps ? 1 : 0;
            call.is_uneven |= calls[start + offset].is_uneven;
        }
        std::ranges::sort(counts);
        call.count = counts[counts.size() / 2];
        call.varies = std::ranges::count(counts, call.count) * 2 <= std::ssize(counts) || call.is_uneven;
        call.overlaps = overlapping * 2 >= counts.size();
        step.push_back(call);
    }
    return step;
}

/// Before each call, the transfers to later stages less those to earlier ones. All are 0 for a rank in a ring.
std::vector<int> microbatches_in_flight(const Calls& step) {
    std::vector<int> in_flight(step.size() + 1);
    std::map<int, int> distances;
    bool closes_ring = false;
    for (std::size_t at = 0; at < step.size(); ++at) {
        const RecordedCall& call = step[at];
        in_flight[at + 1] = in_flight[at];
        if (!call.is_transfer()) continue;
        in_flight[at + 1] += (call.name == CallName::send) == (call.peer > 0) ? 1 : -1;
        closes_ring |= distances.try_emplace(call.group, std::abs(call.peer)).first->second != std::abs(call.peer);
    }
    if (closes_ring || in_flight.back() != 0) std::ranges::fill(in_flight, 0);
    return in_flight;
}

/// A step ends when the pipeline is empty, after the rarest collective of the widest group.
std::size_t likely_first_call(const Calls& step, const std::vector<RecordedGroup>& groups) {
    const std::size_t size = step.size();
    const Tokens tokens = tokens_of(step, false);
    std::map<std::uint64_t, int> uses;
    for (const std::uint64_t token : tokens) ++uses[token];
    const std::vector<int> in_flight = microbatches_in_flight(step);
    const auto width = [&](const RecordedCall& call) {
        return groups[call.group].size == 0 ? std::numeric_limits<int>::max() : groups[call.group].size;
    };
    const auto cost = [&](std::size_t first) {
        const std::size_t last = (first + size - 1) % size;
        return std::tuple(in_flight[first], step[last].is_transfer(), uses[tokens[last]], -width(step[last]),
                          !is_scalars(step[last]), -uses[tokens[first]]);
    };
    const auto shape = [&](std::size_t at) {
        const RecordedCall& call = step[at % size];
        return std::tuple(width(call), call.name, call.type, call.varies ? 0 : call.count, call.group);
    };
    std::size_t best = 0;
    for (std::size_t first = 1; first < size; ++first) {
        std::size_t same = 0;
        while (cost(first) == cost(best) && same < size && shape(first + same) == shape(best + same)) ++same;
        if (std::pair(cost(first), shape(first + same)) < std::pair(cost(best), shape(best + same))) best = first;
    }
    return best;
}

/// The reductions of gradients and the gathers of parameters that the record has outside a repeated layer or
/// microbatch.
void add_calls_outside(const Calls& recorded, Calls& part) {
    std::set<std::pair<int, CallName>> inside;
    for (const RecordedCall& call : part)
        if (!is_scalars(call)) inside.emplace(call.group, call.name);
    for (const RecordedCall& call : recorded) {
        const bool gathers_tensors = call.name == CallName::allgather && !is_scalars(call);
        if ((reduces_tensors(call) || gathers_tensors) && !inside.contains({call.group, call.name}))
            part.push_back(call);
    }
}

bool has_other_calls_between(const StepPlaces& places) {
    return places.starts.back() - places.starts.front() > (places.starts.size() - 1) * places.length;
}

}  // namespace

RankStep find_rank_step(RankRecord record) {
    RankStep step{
        .basis = StepBasis::marks, .recorded_calls = record.calls.size(), .remarks = std::move(record.remarks)};
    std::optional<StepPlaces> places = marked_step(record);
    if (!places) {
        step.basis = StepBasis::repetition;
        places = repeated_step(record);
        if (places && leaves_out_gradients(record, *places)) {
            step.basis = StepBasis::part;
            if (record.begins_with_job || record.may_be_one_step) places.reset();
        }
    }
    if (!places) {
        step.basis = record.may_be_one_step && !record.calls.empty() ? StepBasis::whole_record : StepBasis::none;
        if (step.basis == StepBasis::none) return step;
        places = {record.calls.size(), {0}};
    }
    step.times_seen = places->starts.size();
    step.calls = typical_step(record.calls, *places);
    if (step.basis == StepBasis::repetition || step.basis == StepBasis::part) {
        const auto first = static_cast<std::ptrdiff_t>(likely_first_call(step.calls, record.groups));
        std::ranges::rotate(step.calls, step.calls.begin() + first);
    }
    step.may_be_microbatch = step.basis == StepBasis::repetition && std::ranges::none_of(step.calls, reduces_scalars) &&
                             !record.begins_with_job;
    if (step.basis == StepBasis::part)
        add_calls_outside(record.calls, step.calls);
    else if (has_other_calls_between(*places))
        step.remarks.insert("Calls that only some of the steps make are left out.");
    std::vector<int> indexes(record.groups.size(), -1);
    for (RecordedCall& call : step.calls) {
        if (indexes[call.group] < 0) {
            indexes[call.group] = static_cast<int>(step.groups.size());
            step.groups.push_back(std::move(record.groups[call.group]));
        }
        call.group = indexes[call.group];
    }
    return step;
}

}  // namespace rollcall::job_logs::steps
