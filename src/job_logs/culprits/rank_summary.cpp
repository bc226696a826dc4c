#include "job_logs/culprits/rank_summary.hpp"

#include <algorithm>
#include <functional>
#include <limits>
#include <map>
#include <set>
#include <string_view>

#include "core/text.hpp"

namespace rollcall::job_logs {
namespace {

// These bound the memory for each rank, whatever the size of its buffer.
constexpr std::size_t max_open_calls = 512;
constexpr std::size_t max_history_calls = 2048;
constexpr std::size_t max_kept_shapes = 24;

/// A call that took longer is no sign of a running job.
constexpr std::int64_t prompt_call_ms = 30'000;

/// `allgatherbase` for `_all_gather_base` and `_ALLGATHER_BASE`.
std::string plain_call_name(const std::string& name) {
    std::string plain = to_lower(name);
    std::erase(plain, '_');
    return plain;
}

std::uint32_t mix_hash(std::uint32_t hash, std::uint64_t value) {
    std::uint64_t mixed = (value + 0x9e3779b97f4a7c15U * (std::uint64_t{hash} + 1)) * 0xbf58476d1ce4e5b9U;
    mixed = (mixed ^ (mixed >> 31U)) * 0x94d049bb133111ebU;
    return static_cast<std::uint32_t>(mixed >> 32U);
}

std::uint32_t mix_hash(std::uint32_t hash, std::string_view text) {
    return mix_hash(hash, std::hash<std::string_view>{}(text));
}

struct ShapeTraits {
    CallKind kind = CallKind::collective;
    std::uint32_t signature = 0;
    bool ends_batch = false;
    bool is_gloo = false;
};

ShapeTraits traits_of(const CallShape& shape) {
    const std::string name = plain_call_name(shape.name);
    ShapeTraits traits{.signature = mix_hash(0, name), .ends_batch = name == "coalesced"};
    traits.is_gloo = shape.backend == "gloo";
    if (name == "send") traits.kind = CallKind::send;
    if (name.starts_with("recv")) traits.kind = CallKind::receive;
    for (const std::string_view start : {"allreduce", "allgather", "reducescatter", "barrier"})
        if (name.starts_with(start)) traits.kind = CallKind::needs_all;

    // Only the root of a gather or a scatter has both tensors.
    if (name != "gather" && name != "scatter") traits.signature = mix_hash(traits.signature, shape.input_type);
    if (!sizes_may_differ(shape.name))
        traits.signature = mix_hash(traits.signature, std::max(shape.input_count, shape.output_count));
    traits.signature = mix_hash(traits.signature, shape.peer);
    return traits;
}

class DumpSummariser {
public:
    explicit DumpSummariser(const RankDump& dump) : dump_(dump) {
        for (const auto& shape : dump.shapes) traits_.push_back(traits_of(shape));
        for (const auto& group : dump.groups) {
            if (summary_.groups.size() == RecordedCall::no_group) break;
            // Not every dump lists the members of the default group.
            const std::size_t size = group.description == "default_pg" ? 0 : group.ranks.size();
            kinds_.push_back(mix_hash(mix_hash(0, group.description), size));
            summary_.groups.push_back({.status_enqueued = group.last_enqueued,
                                       .status_completed = group.last_completed,
                                       .records_starts = group.last_started > 0});
        }
    }

    RankSummary run() && {
        summary_.rank = dump_.rank;
        summary_.file = dump_.file;
        read_entries();
        if (!summary_.has_finished_entries) finish_batches_without_end();
        finish_overtaken_calls();
        keep_calls();
        if (!summary_.has_finished_entries) summary_.has_just_finished = is_status_behind();
        return std::move(summary_);
    }

private:
    struct Call {
        const DumpEntry* entry = nullptr;
        OpenCall call;
        bool is_finished = false;
        bool is_in_batch = false;
    };

    static std::int64_t took_ms(const DumpEntry& entry) {
        if (entry.created_ns <= 0 || entry.completed_ns <= 0) return 0;
        return (entry.completed_ns - entry.created_ns) / 1'000'000;
    }

    bool has_finished(const DumpEntry& entry) const {
        // Gloo has no events, so its entries stay `scheduled`.
        if (entry.state != CallState::completed) return traits_[entry.shape].is_gloo && entry.is_retired;
        // Aborting a communicator after a timeout completes its calls too.
        return entry.timeout_ms <= 0 || took_ms(entry) < entry.timeout_ms;
    }

    void read_entries() {
        bool has_retired = false;
        bool has_unretired = false;
        summary_.is_gloo_only = !dump_.entries.empty();
        calls_.reserve(dump_.entries.size());
        for (const auto& entry : dump_.entries) {
            if (entry.group >= summary_.groups.size() || entry.shape >= traits_.size()) continue;
            const bool is_completed = entry.state == CallState::completed;
            summary_.has_finished_entries |= is_completed;
            has_retired |= entry.is_retired;
            has_unretired |= is_completed && !entry.is_retired && took_ms(entry) < prompt_call_ms;
            summary_.is_gloo_only &= traits_[entry.shape].is_gloo;
            summary_.last_created_ns = std::max(summary_.last_created_ns, entry.created_ns);
            summary_.timeout_ms = std::max(summary_.timeout_ms, entry.timeout_ms);
            summary_.groups[entry.group].records_starts |= entry.state == CallState::started || entry.started_ns > 0;
            add_call(entry);
        }
        summary_.has_just_finished = has_retired && has_unretired;
    }

    void add_call(const DumpEntry& entry) {
        const ShapeTraits& traits = traits_[entry.shape];
        Call next{.entry = &entry, .is_finished = has_finished(entry)};
        next.call = {.record = static_cast<std::uint32_t>(entry.record_id >= 0 ? entry.record_id
                                                                               : &entry - dump_.entries.data()),
                     .signature = mix_hash(kinds_[entry.group], traits.signature),
                     .peer = dump_.shapes[entry.shape].peer,
                     .group = static_cast<std::uint16_t>(entry.group),
                     .kind = traits.kind,
                     .is_started = entry.state != CallState::scheduled};
        if (traits.ends_batch && end_batch(next)) return;
        if (entry.is_p2p && !next.call.is_transfer()) next.call.kind = CallKind::receive;
        next.call.number = next.call.is_transfer() ? entry.p2p_seq_id : entry.collective_seq_id;
        calls_.push_back(next);
    }

    /// The parts of a batch have no events, so only the `coalesced` entry after them has their state. Returns whether
    /// they are sends and receives, which are kept in its place.
    bool end_batch(const Call& end) {
        bool has_transfers = false;
        for (std::size_t i = calls_.size(); i-- > 0;) {
            Call& part = calls_[i];
            if (part.is_in_batch || part.entry->group != end.entry->group || traits_[part.entry->shape].ends_batch ||
                part.entry->collective_seq_id != end.entry->collective_seq_id ||
                part.entry->p2p_seq_id != end.entry->p2p_seq_id || part.is_finished)
                break;
            if (part.call.is_transfer()) {
                part.is_in_batch = has_transfers = true;
                part.is_finished = end.is_finished;
                part.call.is_started = end.call.is_started;
            } else if (!has_transfers && !end.entry->is_p2p) {
                calls_.pop_back();
            } else {
                break;
            }
        }
        return has_transfers;
    }

    /// A dump of only the unfinished entries still has the parts of every finished batch, but not their ends.
    void finish_batches_without_end() {
        struct Transfers {
            std::int64_t first = std::numeric_limits<std::int64_t>::max();
            std::int64_t last = -1;
            bool come_in_batches = false;
        };
        std::vector<Transfers> transfers(summary_.groups.size());
        for (const Call& call : calls_) {
            if (!call.call.is_transfer()) continue;
            Transfers& seen = transfers[call.call.group];
            seen.come_in_batches |= call.is_in_batch || (call.call.number == seen.last && seen.last > 0);
            seen.first = std::min(seen.first, call.call.number);
            seen.last = call.call.number;
        }
        for (Call& call : calls_) {
            if (!call.call.is_transfer() || call.is_in_batch || call.call.is_started) continue;
            const Transfers& seen = transfers[call.call.group];
            const GroupProgress& group = summary_.groups[call.call.group];
            const std::int64_t completed = group.status_completed;
            const bool is_last = call.call.number == seen.last && call.call.group == calls_.back().call.group;
            const bool is_being_made = is_last && group.status_enqueued + 1 == call.call.number;
            const bool counts_transfers = completed >= seen.first - 1 && completed <= seen.last;
            const std::int64_t number = counts_transfers ? call.call.number : call.entry->collective_seq_id + 1;
            call.is_finished |= !is_being_made && (seen.come_in_batches || (completed > 0 && number <= completed));
        }
    }

    /// A communicator runs its calls in order, so a finished call shows that those before it have finished.
    void finish_overtaken_calls() {
        std::set<std::pair<int, int>> finished;  // groups and peers
        bool has_gap = false;
        for (std::size_t i = calls_.size(); i-- > 0;) {
            Call& call = calls_[i];
            const std::pair<int, int> queue{call.call.group, call.call.peer};
            call.is_finished = call.is_finished || finished.contains(queue);
            // What a dump leaves out has finished.
            if (i + 1 < calls_.size())
                has_gap |= calls_[i + 1].call.record - call.call.record > calls_[i + 1].entry - call.entry;
            call.call.is_overtaken = has_gap || !finished.empty();
            if (call.is_finished) finished.insert(queue);
        }
    }

    void keep_calls() {
        const std::size_t first_kept = calls_.size() - std::min(calls_.size(), max_history_calls);
        summary_.history.reserve(calls_.size() - first_kept);
        for (std::size_t i = 0; i < calls_.size(); ++i) {
            const OpenCall& call = calls_[i].call;
            GroupProgress& group = summary_.groups[call.group];
            group.enqueued = std::max(group.enqueued, calls_[i].entry->collective_seq_id);
            group.has_transfers |= call.is_transfer() || calls_[i].entry->p2p_seq_id > 0;
            if (i >= first_kept)
                summary_.history.push_back({call.record, call.signature, static_cast<std::uint16_t>(call.number),
                                            call.is_transfer() ? RecordedCall::no_group : call.group});
            if (!calls_[i].is_finished) {
                if (!call.is_transfer() && group.first_open < 0) group.first_open = call.number;
                if (summary_.open.size() < max_open_calls) keep_open(calls_[i]);
            } else if (call.kind == CallKind::needs_all && !traits_[calls_[i].entry->shape].is_gloo) {
                // Gloo also retires a call that has failed.
                group.finished_by_all = call.number;
            }
        }
        summary_.open.shrink_to_fit();
    }

    void keep_open(const Call& call) {
        OpenCall& open = summary_.open.emplace_back(call.call);
        if (summary_.shapes.size() < max_kept_shapes && !kept_shapes_.contains(call.entry->shape)) {
            kept_shapes_[call.entry->shape] = static_cast<std::int16_t>(summary_.shapes.size());
            summary_.shapes.push_back(dump_.shapes[call.entry->shape]);
        }
        if (const auto kept = kept_shapes_.find(call.entry->shape); kept != kept_shapes_.end())
            open.shape = kept->second;
    }

    /// The entries are brought up to date for a dump, but `pg_status` only by the watchdog.
    bool is_status_behind() const {
        return std::ranges::any_of(summary_.groups, [](const GroupProgress& group) {
            return !group.has_transfers && group.status_completed > 0 && group.status_completed < group.first_open - 1;
        });
    }

    const RankDump& dump_;
    std::vector<ShapeTraits> traits_;
    std::vector<std::uint32_t> kinds_;  ///< of the groups
    std::vector<Call> calls_;
    std::map<std::uint32_t, std::int16_t> kept_shapes_;
    RankSummary summary_;
};

}  // namespace

RankSummary summarise_dump(const RankDump& dump) { return DumpSummariser(dump).run(); }

bool sizes_may_differ(const std::string& call) {
    const std::string name = plain_call_name(call);
    return name.starts_with("alltoall") || name == "gather" || name == "scatter" || name == "coalesced";
}

}  // namespace rollcall::job_logs
