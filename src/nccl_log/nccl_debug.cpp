#include "nccl_log/nccl_debug.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <sstream>

#include "core/text.hpp"

namespace rollcall {
namespace {

constexpr const char* default_subsystems = "INIT,BOOTSTRAP,ENV";

/// Part of a line that NCCL writes for INIT, and for at most one other subsystem.
struct InitLine {
    std::string_view text;
    std::string_view also_for;
};

// A line does not name its subsystem. These are most of INIT's lines. A line that is not listed is passed on to the
// user.
constexpr InitLine init_lines[] = {
    {" via NET/", "net"},
    {" via COLLNET/", "net"},
    {" via P2P/", "p2p"},
    {" via SHM/", "shm"},
    {"NET/IB : Using", "net"},
    {"NET/IB : No device", "net"},
    {"NET/Socket : Using", "net"},
    {"NET/Plugin: Loaded", "net"},
    {"NET/Plugin: Could not find", "net"},
    {"NET/Plugin: Failed to find", "net"},
    {"ed NET plugin", "net"},
    {"NVLS comm ", "nvls"},
    {"Init timings", "profile"},
    {"RAS client listening", "ras"},
    {"Trees [0]"},
    {"Connected all "},
    {"Connected NVLS"},
    {"- Init START"},
    {"- Init COMPLETE"},
    {"Using network "},
    {" localRanks "},
    {" coll channels"},
    {"threadThresholds"},
    {"P2P Chunksize"},
    {"NVLS multicast support"},
    {"NVLS tuning"},
    {"cudaDriverVersion"},
    {" CPU core "},
    {", workFifoBytes "},
    {"Check P2P Type"},
    {"Setting affinity"},
    {"MNNVL busId"},
    {"Symmetric VA size"},
    {"proxy listening socket"},
};

NcclLevel level_named(std::string_view name) {
    const std::string word = to_lower(name);
    if (word == "version") return NcclLevel::version;
    if (word == "warn") return NcclLevel::warn;
    if (word == "attn") return NcclLevel::attention;
    if (word == "info") return NcclLevel::info;
    return word == "trace" || word == "abort" ? NcclLevel::trace : NcclLevel::none;
}

/// Returns the names in a list, without a leading `^`.
std::vector<std::string> names_in(const std::string& list) {
    std::istringstream stream(list.substr(list.starts_with('^') ? 1 : 0));
    std::vector<std::string> names;
    for (std::string name; std::getline(stream, name, ',');) names.push_back(name);
    return names;
}

/// The most verbose of the levels that NCCL_DEBUG_LEVELS adds.
NcclLevel most_verbose_in(const std::string& list) {
    if (list.starts_with('^')) return NcclLevel::trace;
    NcclLevel most_verbose = NcclLevel::none;
    for (const std::string& name : names_in(list))
        most_verbose =
            std::max(most_verbose, to_lower(trim(name)) == "all" ? NcclLevel::trace : level_named(trim(name)));
    return most_verbose;
}

bool is_subsystem(std::string_view written, std::string_view name) { return to_lower(trim(written)) == name; }

/// Adds INIT to a list of subsystems that lacks it.
std::string with_init(const std::string& list) {
    if (!list.starts_with('^')) return list + ",INIT";
    std::vector<std::string> names = names_in(list);
    if (std::ranges::any_of(names, [](const std::string& name) { return is_subsystem(name, "all"); })) return "INIT";
    std::erase_if(names, [](const std::string& name) { return is_subsystem(name, "init"); });
    return names.empty() ? "ALL" : fmt::format("^{}", fmt::join(names, ","));
}

/// Before 2.22 NCCL prints its version on the standard output at every level, whatever file it logs to.
bool always_prints_version(std::string_view version) {
    return version.starts_with("2.") && number_after(version, ".").value_or(0) < 22;
}

}  // namespace

NcclDebug::NcclDebug(const Environment& settings)
    : level_name_(trim(value_of(settings, "NCCL_DEBUG"))),
      level_(std::max(level_named(level_name_), most_verbose_in(value_of(settings, "NCCL_DEBUG_LEVELS")))),
      file_(level_ >= NcclLevel::warn ? value_of(settings, "NCCL_DEBUG_FILE") : ""),
      rises_on_warning_(level_ >= NcclLevel::warn && level_ < NcclLevel::info &&
                        integer_of(settings, "NCCL_WARN_ENABLE_DEBUG_INFO").value_or(0) != 0) {
    if (const auto list = settings.find("NCCL_DEBUG_SUBSYS"); list != settings.end()) subsystems_ = list->second;
}

Environment NcclDebug::capture_settings(const std::string& private_file) const {
    // Even the user's own values are repeated, since some versions may begin to log before they have read nccl.conf.
    Environment settings{{"NCCL_DEBUG", level_named(level_name_) < NcclLevel::info ? "INFO" : level_name_},
                         {"NCCL_DEBUG_FILE", private_file}};
    if (level_ < NcclLevel::info) {
        // The user's subsystems log nothing at this level, and at INFO some would log every call.
        settings["NCCL_DEBUG_SUBSYS"] = rises_on_warning_ ? default_subsystems : "INIT";
    } else if (subsystems_) {
        settings["NCCL_DEBUG_SUBSYS"] = wants("init") ? *subsystems_ : with_init(*subsystems_);
    }
    return settings;
}

std::string NcclDebug::file(std::string_view host, int pid) const {
    std::string path;
    for (std::size_t i = 0; i < file_.size(); ++i) {
        const char code = file_[i] == '%' && i + 1 < file_.size() ? file_[++i] : '\0';
        if (code == 'h') {
            path += host.substr(0, host.find('.'));
        } else if (code == 'p') {
            path += std::to_string(pid);
        } else {
            if (code != '\0' && code != '%') path += '%';
            path += file_[i];
        }
    }
    return path;
}

std::string NcclDebug::output_for_user(std::string_view line) {
    const auto parsed = parse_nccl_line(line);
    const bool is_verbose = level_ >= NcclLevel::info;
    // A warning or a notice begins with an empty line, and may go on over several.
    if (const bool warns = mentions(line, " NCCL WARN "); warns || mentions(line, " NCCL ATTN ")) {
        passed_on_last_ = level_ >= (warns ? NcclLevel::warn : NcclLevel::attention);
        if (warns && rises_on_warning_) level_ = NcclLevel::info;
        return passed_on_last_ ? fmt::format("{}{}\n", is_verbose ? "" : "\n", line) : "";
    }
    if (mentions(line, " NCCL INFO ")) passed_on_last_ = false;
    if (!parsed) return is_verbose || (passed_on_last_ && !line.empty()) ? fmt::format("{}\n", line) : "";
    if (parsed->text.starts_with("NCCL version ")) {
        // An old NCCL has printed it already, and repeats it only for a file.
        const bool is_printed = always_prints_version(nccl_version_in(parsed->text));
        if (level_ == NcclLevel::none || (is_printed && (!is_verbose || file_.empty()))) return "";
        return fmt::format("{}\n", is_verbose ? line : parsed->text);
    }
    return is_verbose && (parsed->level != NcclLevel::info || wants_info(parsed->text)) ? fmt::format("{}\n", line)
                                                                                        : "";
}

bool NcclDebug::wants(std::string_view subsystem) const {
    const std::string list = subsystems_.value_or(default_subsystems);
    const bool is_listed = std::ranges::any_of(names_in(list), [&](const std::string& name) {
        return is_subsystem(name, subsystem) || is_subsystem(name, "all");
    });
    return is_listed != list.starts_with('^');
}

bool NcclDebug::wants_info(std::string_view text) const {
    const auto* const known =
        std::ranges::find_if(init_lines, [&](const InitLine& each) { return mentions(text, each.text); });
    if (known == std::end(init_lines) || wants("init")) return true;
    return !known->also_for.empty() && wants(known->also_for);
}

}  // namespace rollcall
