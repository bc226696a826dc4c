#include "made_up_records.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>
#include <sstream>

#include "core/errors.hpp"
#include "system/lines.hpp"
#include "workload/workload_writer.hpp"

namespace rollcall::testing {
namespace {

struct SourceNames {
    std::string dump;
    std::string trace;
    std::string log;
};

const std::map<std::string, SourceNames> source_names = {
    {"allreduce", {"all_reduce", "allreduce", "AllReduce"}},
    {"allgather", {"_all_gather_base", "_allgather_base", "AllGather"}},
    {"reducescatter", {"_reduce_scatter_base", "_reduce_scatter_base", "ReduceScatter"}},
    {"broadcast", {"broadcast", "broadcast", "Broadcast"}},
    {"alltoall", {"all_to_all", "all_to_allv", ""}},
    {"send", {"send", "send", "Send"}},
    {"recv", {"recv", "recv", "Recv"}}};

SourceNames names_of(const MadeCall& call) {
    return source_names.contains(call.name) ? source_names.at(call.name) : SourceNames{call.name, call.name, call.name};
}

int member_number(const MadeCall& call, int rank) {
    return rank < 0 ? -1 : static_cast<int>(std::ranges::find(call.members, rank) - call.members.begin());
}

std::int64_t input_of(const MadeCall& call) {
    return call.count / (call.name == "allgather" ? std::ssize(call.members) : 1);
}

std::int64_t output_of(const MadeCall& call, int rank) {
    if (!call.splits.empty()) return call.splits[member_number(call, rank)] * std::ssize(call.members);
    return call.count / (call.name == "reducescatter" ? std::ssize(call.members) : 1);
}

/// The world comes first.
struct MadeGroups {
    MadeGroups(int ranks, const MadeCalls& calls) : all{{"0", "default_pg", group_along(0, 1, ranks)}} {
        for (const MadeCall& call : calls)
            if (index_of(call) == all.size())
                all.push_back({std::to_string(all.size()), call.description, call.members});
    }
    std::uint32_t index_of(const MadeCall& call) const {
        return static_cast<std::uint32_t>(std::ranges::find(all, call.members, &job_logs::DumpGroup::ranks) -
                                          all.begin());
    }
    std::vector<job_logs::DumpGroup> all;
};

}  // namespace

MadeCalls operator+(MadeCalls first, const MadeCalls& second) {
    first.insert(first.end(), second.begin(), second.end());
    return first;
}

MadeCalls operator*(int times, const MadeCalls& calls) {
    MadeCalls all;
    for (int turn = 0; turn < times; ++turn) all.insert(all.end(), calls.begin(), calls.end());
    return all;
}

std::vector<int> group_along(int rank, int stride, int size) {
    std::vector<int> ranks(size);
    for (int member = 0; member < size; ++member) ranks[member] = rank + (member - rank / stride % size) * stride;
    return ranks;
}

job_logs::RankDump made_dump(int rank, int ranks, const MadeCalls& calls, std::size_t lost) {
    const MadeGroups groups(ranks, calls);
    job_logs::RankDump dump{.rank = rank, .groups = groups.all};
    for (std::size_t at = 0; at < calls.size(); ++at) {
        const MadeCall& call = calls[at];
        dump.groups[groups.index_of(call)].last_enqueued = static_cast<std::int64_t>(at) + 1;
        if (at < lost) continue;
        const job_logs::CallShape shape{
            names_of(call).dump, "nccl",   member_number(call, call.peer), input_of(call), output_of(call, rank),
            call.type,           call.type};
        const auto index = static_cast<std::uint32_t>(std::ranges::find(dump.shapes, shape) - dump.shapes.begin());
        if (index == dump.shapes.size()) dump.shapes.push_back(shape);
        dump.entries.push_back({groups.index_of(call), index, static_cast<std::int64_t>(at)});
    }
    return dump;
}

std::string made_trace(int rank, int ranks, const MadeCalls& calls, std::size_t step_calls) {
    using Json = nlohmann::ordered_json;
    const MadeGroups groups(ranks, calls);
    Json trace = {{"schemaVersion", 1}, {"distributedInfo", {{"rank", rank}, {"world_size", ranks}}}};
    for (const job_logs::DumpGroup& group : groups.all) {
        trace["distributedInfo"]["pg_config"].push_back(
            {{"pg_name", group.name}, {"pg_desc", group.description}, {"ranks", group.ranks}});
    }
    // The events of a trace are not in the order of time.
    Json& events = trace["traceEvents"];
    for (std::size_t at = calls.size(); at-- > 0;) {
        const MadeCall& call = calls[at];
        Json args = {{"External id", at},
                     {"Collective name", names_of(call).trace},
                     {"dtype", call.type},
                     {"In msg nelems", input_of(call)},
                     {"Out msg nelems", output_of(call, rank)},
                     {"In split size", fmt::format("{}", call.splits)},
                     {"Group size", call.members.size()},
                     {"Process Group Name", std::to_string(groups.index_of(call))}};
        if (call.peer >= 0) args[call.name == "send" ? "Dst Rank" : "Src Rank"] = call.peer;
        const double start = 100.0 * static_cast<double>(at);
        events.push_back({{"cat", "cpu_op"}, {"ts", start + 1}, {"dur", 5}, {"args", args}});
        events.push_back({{"cat", "kernel"}, {"ts", start + 10}, {"dur", call.overlaps ? 150 : 50}, {"args", args}});
        args["Collective name"] = "wait";
        events.push_back({{"cat", "cpu_op"}, {"ts", start + 7}, {"dur", 1}, {"args", args}});
        if (step_calls == 0 || at % step_calls != 0) continue;
        events.push_back(
            {{"cat", "user_annotation"}, {"name", "ProfilerStep#7"}, {"ts", start}, {"dur", 100 * step_calls}});
    }
    return trace.dump(1);
}

std::string made_log(int rank, int ranks, const MadeCalls& calls) {
    const MadeGroups groups(ranks, calls);
    const std::string prefix = fmt::format("node{}:{}:77 [{}] NCCL INFO ", rank / 8, 4000 + rank % 8, rank % 8);
    std::string log;
    for (std::size_t index = 0; index < groups.all.size(); ++index) {
        const std::vector<int>& members = groups.all[index].ranks;
        for (const char* stage : {"START", "COMPLETE"}) {
            log += fmt::format(
                "{}ncclCommInitRankConfig comm 0x{:x} rank {} nranks {} cudaDev {} nvmlDev 0 busId 60 "
                "commId 0x{:03x} - Init {}\n",
                prefix, 256 + index, member_number({.members = members}, rank), members.size(), rank % 8,
                fmt::join(members, ""), stage);
        }
    }
    for (const MadeCall& call : calls) {
        const auto add = [&](const std::string& name, std::int64_t count, int root) {
            log += fmt::format(
                "{}{}: opCount 0 sendbuff 0x7f00 recvbuff 0x7f80 count {} datatype {} op 0 root {} comm 0x{:x} "
                "[nranks={}] stream 0x55\n",
                prefix, name, count, call.type == "Float" ? 7 : 9, root, 256 + groups.index_of(call),
                call.members.size());
        };
        if (call.name != "alltoall") {
            add(names_of(call).log, std::min(input_of(call), output_of(call, rank)),
                std::max(member_number(call, call.peer), 0));
            continue;
        }
        const auto size = static_cast<int>(call.members.size());
        for (int member = 0; member < size; ++member) {
            add("Send", call.splits.empty() ? call.count / size : call.splits[member], member);
            add("Recv", output_of(call, rank) / size, member);
        }
    }
    return log;
}

void add_trace(job_logs::JobSteps& steps, const std::string& trace) {
    std::istringstream bytes(trace);
    steps.add_kineto_trace(bytes, "trace.json");
}

void add_log(job_logs::JobSteps& steps, const std::string& log) {
    std::istringstream bytes(log);
    LineReader lines(bytes);
    job_logs::LoggedCalls calls;
    while (const auto line = lines.next()) calls.take(*line);
    steps.add(calls);
}

std::string step_text(const job_logs::JobSteps& steps) {
    try {
        workload::Workload workload = steps.workload("");
        workload.comments.clear();
        workload.notes.clear();
        return workload::format_workload(workload);
    } catch (const UsageError& error) {
        return std::string("refused: ") + error.what();
    }
}

std::string comments_text(const job_logs::JobSteps& steps) {
    return fmt::format("{}", fmt::join(steps.workload("").comments, "\n"));
}

}  // namespace rollcall::testing
