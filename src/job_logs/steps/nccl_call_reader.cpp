#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "core/text.hpp"
#include "job_logs/steps/logged_ranks.hpp"
#include "nccl_log/nccl_line.hpp"
#include "workload/limits.hpp"

namespace rollcall::job_logs::steps {
namespace {

struct LoggedCallName {
    std::string_view text;
    CallName name;
    bool counts_one_member = false;
};

constexpr LoggedCallName logged_call_names[] = {{"AllReduce", CallName::allreduce},
                                                {"AllGather", CallName::allgather, true},
                                                {"ReduceScatter", CallName::reducescatter, true},
                                                {"Broadcast", CallName::broadcast},
                                                {"Reduce", CallName::reduce},
                                                {"AlltoAll", CallName::alltoall, true},
                                                {"Gather", CallName::gather, true},
                                                {"Scatter", CallName::scatter, true},
                                                {"Send", CallName::send},
                                                {"Recv", CallName::receive}};

/// The word after `key`, which has a space on each side.
std::string_view word_after(std::string_view text, std::string_view key) {
    const std::string_view rest = text_after(text, key).value_or("");
    return rest.substr(0, rest.find(' '));
}

}  // namespace

void NcclCallReader::Device::add(const RecordedCall& call, std::string_view op_count) {
    // opCount does not rise with every group of calls, so a peer that comes again also begins a new one.
    if (!transfers.empty() && (!call.is_transfer() || call.group != transfers.front().group ||
                               op_count != transfers_op_count || transfer_peers.contains({call.name, call.peer})))
        end_transfers();
    if (call.is_transfer()) {
        transfers.push_back(call);
        transfer_peers.emplace(call.name, call.peer);
        transfers_op_count = op_count;
    } else if (call.count > 0) {
        record.calls.push_back(call);
    }
    constexpr std::ptrdiff_t kept_calls = std::ptrdiff_t{2} * workload::max_step_calls;
    if (std::ssize(record.calls) < kept_calls + kept_calls / 4) return;
    record.calls.erase(record.calls.begin(), record.calls.end() - kept_calls);
    record.begins_with_job = false;
}

void NcclCallReader::Device::end_transfers() {
    if (transfers.empty()) return;
    RecordedGroup& group = record.groups[transfers.front().group];
    const auto sends = std::ranges::count(transfers, CallName::send, &RecordedCall::name);
    const auto fewer = std::min(sends, std::ssize(transfers) - sends);
    // A pipeline stage has two neighbours, and never sends to itself. Empty shares may not be sent at all.
    const bool sends_to_itself = transfer_peers.contains({CallName::send, 0});
    const bool is_rooted = std::ssize(transfers) == group.size + 1 && fewer == 1 && group.size > 2;
    if ((sends_to_itself && !is_rooted) || (fewer > 2 && fewer * 2 > group.size)) {
        RecordedCall all{.group = transfers.front().group, .name = CallName::alltoall, .type = transfers.front().type};
        std::vector<double> sent(group.size);
        all.is_uneven = std::ssize(transfers) < std::ptrdiff_t{2} * group.size;
        for (const RecordedCall& transfer : transfers) {
            all.is_uneven |= transfer.count != transfers.front().count;
            if (transfer.name != CallName::send) continue;
            all.count += transfer.count;
            sent[group.own_member + transfer.peer] = static_cast<double>(transfer.count);
        }
        if (all.is_uneven) group.add_shares(sent);
        record.calls.push_back(all);
        record.remarks.insert("Sends and receives that reach all of a group at once are written as an alltoall.");
    } else {
        std::ranges::copy_if(transfers, std::back_inserter(record.calls),
                             [](const RecordedCall& call) { return call.peer != 0 && call.count > 0; });
    }
    transfers.clear();
    transfer_peers.clear();
}

NcclCallReader::Process& NcclCallReader::process_of(std::string_view host, int pid, bool may_be_torn) {
    const std::pair key(pid, std::string(host));
    if (const auto known = processes_.find(key); known != processes_.end()) return known->second;
    // The end of a cut line may be joined to the host's name.
    for (auto other = processes_.lower_bound({pid, ""}); other != processes_.end() && other->first.first == pid;
         ++other)
        if (may_be_torn && host.ends_with(other->first.second)) return other->second;
    return processes_[key];
}

void NcclCallReader::take(std::string_view line) {
    const bool is_call = mentions(line, ": opCount ");
    if (!is_call && !mentions(line, "- Init ")) return;
    const auto parsed = parse_nccl_line(line);
    if (!parsed) return;
    if (mentions(parsed->text, ": opCount "))
        take_call(process_of(parsed->host, parsed->pid, true), parsed->text);
    else if (mentions(parsed->text, "- Init "))
        take_communicator(process_of(parsed->host, parsed->pid, parsed->follows_cut_line), parsed->text);
}

void NcclCallReader::take_communicator(Process& process, std::string_view text) {
    const std::string handle(word_after(text, "comm "));
    const auto member = number_after(text, " rank ");
    const auto size = number_after(text, " nranks ");
    const auto device_number = number_after(text, " cudaDev ");
    if (!member || !size || !device_number || *member >= *size || *size > workload::max_workload_ranks) return;
    const bool is_complete = mentions(text, "- Init COMPLETE");
    const auto begun = process.handles.find(handle);
    if (is_complete && begun != process.handles.end() && !begun->second.is_complete) {
        begun->second.is_complete = true;
        return;
    }

    Device& device = process.devices[*device_number];
    LoggedCommunicator added{.member = *member, .size = *size};
    if (const auto parent = process.handles.find(word_after(text, " parent ")); parent != process.handles.end()) {
        const LoggedCommunicator& of =
            process.devices[parent->second.device].communicators[parent->second.communicator];
        const std::string split = fmt::format("/{}{} {} {}", word_after(text, " splitCount "),
                                              word_after(text, " childCount "), word_after(text, " color "), *size);
        // A hash keeps the ids of nested splits short.
        const auto below = [&](const std::string& id) { return std::to_string(std::hash<std::string>()(id)) + split; };
        if (!of.id.empty()) added.id = below(of.id);
        if (!of.id.empty()) added.numbered_id = fmt::format("{} {}", below(of.numbered_id), parent->second.splits++);
    } else if (!mentions(text, " parent ") && mentions(text, " commId ")) {
        added.id = added.numbered_id = fmt::format("{} {}", word_after(text, " commId "), *size);
    }
    const auto index = static_cast<int>(device.communicators.size());
    if (index == 0) device.record.begins_with_job = true;
    device.communicators.push_back(std::move(added));
    device.record.groups.push_back({.size = *size, .own_member = *member, .communicator = index});
    process.handles[handle] = {*device_number, index, is_complete};
}

void NcclCallReader::take_call(Process& process, std::string_view text) {
    // Every field that is used comes before this one, so a line without it is cut short.
    const auto size = number_after(text, " [nranks=");
    if (!size || !mentions(text, "] stream") || *size == 1) return;
    const auto handle = process.handles.find(word_after(text, " comm "));
    if (handle == process.handles.end()) {
        ++unknown_calls_;
        return;
    }
    Device& device = process.devices[handle->second.device];
    const RecordedGroup& group = device.record.groups[handle->second.communicator];
    const auto count = to_number<std::uint64_t>(word_after(text, " count "));
    const auto type = number_after(text, " datatype ");
    const auto op = number_after(text, " op ");
    const auto root = number_after(text, " root ");
    if (!count || !type || !op || !root || *size != group.size || *root >= *size || *count > std::uint64_t{1} << 40)
        return;

    const std::string_view name = text.substr(0, text.find(':'));
    const auto* const known = std::ranges::find(logged_call_names, name, &LoggedCallName::text);
    if (known == std::end(logged_call_names) || *type >= std::ssize(all_data_types)) {
        device.record.remarks.insert(fmt::format("Calls of {} with datatype {} are left out, as a workload has none.",
                                                 quoted_name(std::string(name)), *type));
        return;
    }
    // DataType and ReduceOp are in the order of NCCL's own, in which the ops that a program creates follow avg.
    RecordedCall call{.count = *count * (known->counts_one_member ? *size : 1),
                      .group = handle->second.communicator,
                      .peer = *root,
                      .name = known->name,
                      .type = all_data_types[*type]};
    if (call.is_transfer()) call.peer -= group.own_member;
    if (call.name == CallName::allreduce || call.name == CallName::reducescatter || call.name == CallName::reduce)
        call.op = all_reduce_ops[std::min<std::size_t>(*op, std::size(all_reduce_ops) - 1)];
    device.add(call, word_after(text, ": opCount "));
}

std::vector<LoggedRank> NcclCallReader::finish() {
    std::vector<LoggedRank> ranks;
    for (auto& [writer, process] : processes_) {
        for (auto& [number, device] : process.devices) {
            device.end_transfers();
            ranks.push_back({writer.second, number, writer.first, std::move(device.communicators),
                             find_rank_step(std::move(device.record))});
        }
    }
    processes_.clear();
    return ranks;
}

}  // namespace rollcall::job_logs::steps
