#include "job_logs/messages/ras_text.hpp"

#include <algorithm>

#include "core/text.hpp"
#include "job_logs/messages/prefixed_line.hpp"
#include "nccl_log/nccl_line.hpp"

namespace rollcall::job_logs {
namespace {

constexpr std::size_t longest_ras_line = 300;

int believed_size(std::string_view text) {
    const int size = to_number<int>(text).value_or(0);
    return size > 0 && size <= most_logged_ranks ? size : 0;
}

}  // namespace

RasReport& RasTextReader::report() {
    if (!current_) {
        current_ = reports_.size();
        reports_.emplace_back();
    }
    return reports_[*current_];
}

void RasTextReader::take(std::string_view line) {
    const std::string_view text = trim(line);
    if (text.empty() || text.size() > longest_ras_line || take_heading(text)) return;
    if (const auto dead = text_after(text, "PEER_DEAD: ")) take_silent(*dead, true);
    if (part_ == Part::totals || part_ == Part::groups) take_table_row(text);
    if (part_ == Part::silent_processes || part_ == Part::dead_processes)
        take_silent(text, part_ == Part::dead_processes);
    if (part_ >= Part::missing) take_member(text);
}

bool RasTextReader::take_heading(std::string_view text) {
    if (text == "Job summary") {
        current_.reset();
        size_of_group_.clear();
        part_ = Part::none;
    } else if (text.starts_with("(total) ") && text.ends_with(" (total)")) {
        part_ = Part::totals;
    } else if (text.starts_with('#') && mentions(text, "in group") && mentions(text, "per comm")) {
        part_ = Part::groups;
        report();
    } else if (text.starts_with("Missing communicator data from ") && mentions(text, "job process")) {
        part_ = Part::silent_processes;
        report();
    } else if (mentions(text, "considered dead (unreachable via the RAS")) {
        part_ = Part::dead_processes;
        report();
    } else if (text.starts_with('#') && mentions(text, "-") &&
               (text.ends_with(") INCOMPLETE") || text.ends_with(") ERROR") || text.ends_with(") MISMATCH"))) {
        // `#0-3 (27a079b828ff1a75) MISMATCH`
        communicator_ = word_after(text, "(", ")");
        size_ = size_of_group_[number_after(text, "#").value_or(-1)];
        part_ = Part::other;
        if (text.ends_with("INCOMPLETE")) part_ = Part::missing;
        if (text.ends_with("ERROR")) part_ = Part::errors;
    } else if (text.starts_with("Communicator ranks have different ")) {
        part_ = text.ends_with(" operation counts") ? Part::counts : Part::other;
        const std::string call(word_after(text, "different "));
        if (part_ == Part::counts)
            report().mismatches.push_back({communicator_, call == "collective" ? "" : call, size_});
    } else {
        return false;
    }
    return true;
}

void RasTextReader::take_table_row(std::string_view text) {
    std::vector<std::string> cells = split_text(text, ' ');
    std::erase(cells, "");
    const auto first = to_number<int>(cells[0]);
    if (!first) return;
    if (part_ == Part::totals) {
        report().gpus = believed_size(cells.back());
        part_ = Part::none;
    } else if (cells.size() >= 8) {
        size_of_group_[*first] = believed_size(cells[4]);
    }
}

// `Process 3487984 on node 172.16.64.213 managing GPUs 4,5 (NVML 6,7)`
void RasTextReader::take_silent(std::string_view text, bool is_dead) {
    const auto pid = number_after(text, "Process ");
    const auto gpus = text_after(text, " managing GPU");
    if (!pid || !gpus) return;
    for (const std::string& device : split_text(word_after(*gpus, " "), ',')) {
        bool& known =
            report().is_dead[{std::string(word_after(text, " on node ")), *pid, to_number<int>(device).value_or(-1)}];
        known = known || is_dead;
    }
}

// `6 ranks have launched up to operation 9` is followed by lines such as `Rank 2 -- GPU 2 managed by process 7 on node
// 10.0.0.2`, if they are few. A rank that is alone has its count in its own line.
void RasTextReader::take_member(std::string_view text) {
    const bool is_rank = text.starts_with("Rank ") && mentions(text, " -- ");
    if (part_ == Part::errors && mentions(text, " reported ")) {
        const std::string_view error = text_after(text, " reported ").value_or("");
        report().errors.emplace(error.substr(0, error.find(" -- ")));
    }
    if (part_ == Part::counts &&
        (mentions(text, " launched up to operation ") || mentions(text, " not launched any "))) {
        launched_ = std::max<std::int64_t>(field_after(text, "up to operation "), 0);
        RasMismatch& mismatch = report().mismatches.back();
        if (launched_ > mismatch.most_launched) {
            mismatch.most_launched = launched_;
            mismatch.ranks_with_most = is_rank ? 1 : believed_size(word_after(text, ""));
        }
    }
    // Before NCCL 2.26, a missing rank's process is only named in the list of all that are missing.
    if (const auto rank = to_number<int>(text_after(text, "The missing rank: ").value_or(""));
        rank && report().is_dead.size() == 1)
        report().add_membership({report().is_dead.begin()->first, *rank, size_});
    if (!is_rank) return;

    const RasMember member{{std::string(word_after(text, " on node ")), number_after(text, " process ").value_or(-1),
                            number_after(text, " GPU ").value_or(-1)},
                           number_after(text, "Rank ").value_or(-1),
                           size_,
                           part_ == Part::counts ? launched_ : 0};
    report().add_membership(member);
    if (part_ == Part::counts) report().mismatches.back().members.push_back(member);
    if (part_ == Part::missing && !member.process.address.empty()) report().is_dead.try_emplace(member.process, false);
}

}  // namespace rollcall::job_logs
