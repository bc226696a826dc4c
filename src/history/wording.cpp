#include "history/wording.hpp"

#include <fmt/format.h>

#include "core/text.hpp"

namespace rollcall {
namespace {

std::string day_text(const std::string& started) { return started.empty() ? "undated" : started.substr(0, 10); }

std::string reason_text(const BlameReason& reason, const HostHistory& host) {
    std::string text = reason.symptom.empty() ? "no reason was stored" : reason.symptom;
    if (!reason.part.empty() && reason.part != "host") text = reason.part + ": " + text;
    // With one reason, the count would repeat the host's.
    if (host.blamed_for.size() > 1 && host.blamed > 1) text += fmt::format(" ({})", count_of(reason.runs, "run"));
    return text;
}

}  // namespace

std::string blamed_text(const HostHistory& host) {
    if (host.blamed_in_a_row < 2) return std::to_string(host.blamed);
    if (host.blamed_in_a_row == host.blamed) return fmt::format("{} in a row", host.blamed);
    return fmt::format("{}, {} in a row", host.blamed, host.blamed_in_a_row);
}

std::string last_passed_text(const HostHistory& host) {
    return host.last_passed ? day_text(*host.last_passed) : "never";
}

std::string peer_trend_text(const std::optional<PeerTrend>& trend) {
    if (!trend) return "-";
    const bool is_changing = trend->direction == PeerTrend::falling || trend->direction == PeerTrend::rising;
    return fmt::format("{:.0f}%{}", 100 * trend->latest, is_changing ? " " + trend->direction : "");
}

std::vector<std::string> history_notes(const HostHistory& host, std::size_t max_count) {
    std::vector<std::string> notes;
    const auto add = [&](const auto& items, std::string_view noun, const auto& text_of) {
        for (std::size_t i = 0; i < items.size() && i < max_count; ++i) notes.push_back(text_of(items[i]));
        if (items.size() > max_count) notes.push_back("and " + count_of(items.size() - max_count, noun));
    };
    add(host.gpus_arrived, "more blamed GPU", [](const MovedGpu& gpu) {
        return fmt::format("now holds GPU {}, blamed {} in {}: {}", gpu.serial, count_of(gpu.blamed, "time"), gpu.from,
                           gpu.symptom);
    });
    add(host.blamed_for, "other reason", [&](const BlameReason& reason) { return reason_text(reason, host); });
    add(host.gpus_left, "more blamed GPU", [](const MovedGpu& gpu) {
        return fmt::format("GPU {} has left, and is in {} since {}", gpu.serial, gpu.to, day_text(gpu.since));
    });
    if (host.blamed_in_a_row > 0 && host.status == HostResult::good)
        notes.emplace_back("not cleared: it has passed only other tests since, or with fewer GPUs or hosts");
    if (!host.reason.empty()) notes.push_back("untested: " + host.reason);
    return notes;
}

}  // namespace rollcall
