#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

// The answer to "which rank stopped this job?". Ranks are numbered within the whole job, and lists of them are sorted.

namespace rollcall::job_logs {

enum class HangOutcome : std::uint8_t {
    no_hang,      ///< nothing shows that a rank is stuck
    culprits,     ///< `HangAnalysis::culprits` is not empty
    same_call,    ///< all ranks of a group are inside the same call, so nobody is blamed
    cannot_tell,  ///< ranks wait, and the files do not show for whom
};

enum class CulpritReason : std::uint8_t {
    call_not_made,      ///< the others wait in a call that it never made
    different_call,     ///< it made another call than the others, or with another size or type, or in another order
    no_dump,            ///< the others wait for it, and it left no dump
    no_report,          ///< all other ranks report a failed call, and it reports none
    call_not_started,   ///< it enqueued the call, but its GPU never started it
    call_not_finished,  ///< its GPU stopped in or before a call that it had enqueued
    own_error,          ///< it or its GPU failed, by the text logs
};

/// The enumerator's name, for JSON.
const char* name_of(HangOutcome outcome);
const char* name_of(CulpritReason reason);

/// A call of a process group. A number is -1, and a text is empty, where no file gives it.
struct GroupCall {
    std::string group;        ///< PyTorch's name for it, such as `2`
    std::string description;  ///< `tp`
    std::vector<int> members;
    std::int64_t number = -1;  ///< its place in the group's order, which PyTorch prints as `SeqNum`
    std::string name;          ///< `all_reduce`, `recv`
    std::int64_t count = -1;   ///< of input elements
    std::string type;          ///< as PyTorch names it: `BFloat16`
    int peer = -1;             ///< of a send or a receive
};

/// `all_reduce #8 (65536 BFloat16 elements) of group 2 (tp, ranks 2-3)`.
std::string describe(const GroupCall& call);
std::string describe_without_group(const GroupCall& call);

/// `rank 2`, `ranks 0-1,3`.
std::string name_ranks(const std::vector<int>& ranks);

/// Lists of ranks for every culprit would take quadratic memory.
constexpr std::size_t max_culprits_with_lists = 64;

struct Culprit {
    int rank = -1;     ///< -1 if the logs only tell its host
    std::string host;  ///< empty unless a file tells it
    CulpritReason reason = CulpritReason::call_not_made;
    std::optional<GroupCall> call;      ///< at which the others wait for it
    std::optional<GroupCall> own_call;  ///< what it called instead, with `different_call`
    /// The ranks that wait for it in `call`. After `max_culprits_with_lists`, this and `call->members` are left empty.
    std::vector<int> waiting;
    /// Follows `Rank 2 on node03`, with no full stop: `never made all_reduce #8 (...) of group 2 (...)`.
    std::string finding;
    std::string likely_cause;  ///< whole sentences, with what to do
};

struct HangAnalysis {
    HangOutcome outcome = HangOutcome::no_hang;
    std::vector<Culprit> culprits;  ///< in order of ranks
    /// Where nobody is blamed: whole sentences on what was found, and on its likely cause. Empty if there are culprits.
    std::string finding;
    std::string likely_cause;
    std::vector<GroupCall> calls;         ///< at the heads of the chains of waiting ranks, each once
    std::vector<int> waiting_directly;    ///< in one of `calls`
    std::vector<int> waiting_indirectly;  ///< for ranks that wait themselves
    /// The ranks whose hardware to test: the culprits, or else the ranks at the head of the chain. It leaves out ranks
    /// whose fault can only be the program's.
    std::vector<int> suspects;
    std::vector<std::string> suspect_hosts;  ///< as far as the files tell them
    int ranks = 0;                           ///< the size of the job, as far as the files tell it
    int dumps = 0;                           ///< how many ranks left one
    std::vector<int> ranks_without_dump;     ///< empty if there are no dumps at all
    std::vector<std::string> notes;          ///< whole sentences on what limits the answer
};

}  // namespace rollcall::job_logs
