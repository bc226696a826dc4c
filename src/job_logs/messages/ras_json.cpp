#include "job_logs/messages/ras_json.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <utility>

#include "core/text.hpp"
#include "job_logs/messages/prefixed_line.hpp"
#include "nccl_log/nccl_line.hpp"

namespace rollcall::job_logs {
namespace {

using RasJson = nlohmann::json;

/// Any of them may come first, if a tool has sorted them.
constexpr std::string_view keys_of_ras_report[] = {"nccl_version", "cuda_runtime_version", "cuda_driver_version",
                                                   "timestamp",    "communicators_count",  "communicators",
                                                   "ras"};

/// A value of ncclResult_t that is no error.
constexpr int nccl_in_progress = 7;

RasMember member_of(const RasJson& rank, int size) {
    const std::string address = rank.at("host");
    return {{address == "unknown" ? "" : address, rank.at("pid"), rank.value("cuda_dev", -1)}, rank.at("rank"), size};
}

void add_mismatch(RasMismatch mismatch, RasReport& report) {
    mismatch.most_launched = std::ranges::max(mismatch.members, {}, &RasMember::launched).launched;
    mismatch.ranks_with_most =
        static_cast<int>(std::ranges::count(mismatch.members, mismatch.most_launched, &RasMember::launched));
    if (mismatch.ranks_with_most < std::ssize(mismatch.members)) report.mismatches.push_back(std::move(mismatch));
}

void add_communicator(const RasJson& communicator, RasReport& report) {
    const int size = std::clamp(communicator.at("size").get<int>(), 0, most_logged_ranks);
    std::map<std::string, std::vector<RasMember>> members_by_call;
    for (const RasJson& rank : communicator.at("ranks")) {
        RasMember member = member_of(rank, size);
        report.add_membership(member);
        for (const char* const key : {"init_state", "async_error"}) {
            const int result = rank.at("status").value(key, 0);
            if (result != 0 && result != nccl_in_progress) report.errors.insert("error " + std::to_string(result));
        }
        for (const auto& [call, count] : rank.at("collective_counts").items()) {
            member.launched = count;
            members_by_call[call].push_back(member);
        }
    }
    // A rank that answers may be missing from a communicator that is being made or destroyed.
    for (const RasJson& rank : communicator.value("missing_ranks", RasJson::array())) {
        const RasMember member = member_of(rank, size);
        const bool is_dead = rank.at("status").value("considered_dead", false);
        report.add_membership(member);
        if (is_dead || rank.at("status").value("unresponsive", false)) report.is_dead[member.process] = is_dead;
    }
    std::string hash = communicator.at("hash");
    if (hash.starts_with("0x")) hash.erase(0, 2);
    for (auto& [call, members] : members_by_call)
        add_mismatch({.communicator = hash, .call = call, .size = size, .members = std::move(members)}, report);
}

std::optional<RasReport> parse_ras_json(const std::string& text) try {
    const RasJson document = RasJson::parse(text);
    RasReport report;
    for (const RasJson& communicator : document.at("communicators")) add_communicator(communicator, report);
    report.gpus = static_cast<int>(report.memberships.size());
    return report;
} catch (const RasJson::exception&) {
    return std::nullopt;
}

}  // namespace

void RasJsonReader::take(std::string_view line) {
    const std::string_view text = trim(line);
    if (text.empty()) return;
    const bool follows_brace = std::exchange(follows_brace_, text == "{");
    const std::string_view first_key = text.starts_with('{') ? trim(text.substr(1)) : text;
    if ((follows_brace || text.starts_with('{')) && first_key.starts_with('"') &&
        std::ranges::count(keys_of_ras_report, word_after(first_key, "\"", "\"")) > 0) {
        finish();
        depth_ = text.starts_with('{') ? 0 : 1;
        text_.assign(depth_, '{');
    } else if (text_.empty()) {
        return;
    }
    text_ += text;
    // None of RAS's strings holds a bracket.
    for (const char c : text) {
        if (c == '{' || c == '[') ++depth_;
        if (c == '}' || c == ']') --depth_;
        if (depth_ > deepest_ras_json) break;
    }
    if (depth_ <= 0 || depth_ > deepest_ras_json || text_.size() > largest_ras_json_bytes) finish();
}

void RasJsonReader::finish() {
    const std::string text = std::exchange(text_, {});
    // Other JSON has such keys too.
    if (!mentions(text, R"("communicators_count")") && !mentions(text, R"("collective_counts")")) return;
    if (auto report = depth_ == 0 ? parse_ras_json(text) : std::nullopt) {
        messages_.ras.push_back(std::move(*report));
    } else {
        messages_.has_cut_ras_report = true;
    }
}

}  // namespace rollcall::job_logs
