#include "importer/import_logs.hpp"

#include <fmt/format.h>
#include <sys/stat.h>
#include <filesystem>
#include "collectives/collective.hpp"
#include "core/errors.hpp"
#include "core/secrets.hpp"
#include "core/text.hpp"
#include "core/utc_time.hpp"
#include "importer/import_plan.hpp"
#include "judge/transport.hpp"
#include "store/default_file.hpp"
#include "store/results_reader.hpp"
#include "store/run_writer.hpp"
#include "system/console.hpp"
#include "system/lines.hpp"

namespace rollcall {
namespace {

std::string modified_time_of(const std::string& path) {
    struct stat status {};
    if (path == "-" || stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) {
        throw UsageError(fmt::format(
            "{} is not a regular file, so it has no modification time. Give a date to --date instead of mtime.",
            log_name(path)));
    }
    return format_utc(status.st_mtime);
}

void add_transport_facts(RunRecord& record, const std::vector<NcclRank>& shown) {
    // Hosts that logged nothing are added too, so that a fact names the hosts that it applies to.
    std::set<std::string> without_log;
    for (const Rank& rank : record.ranks) without_log.insert(rank.host);
    std::vector<RankTransport> ranks;
    for (const NcclRank& each : shown) {
        without_log.erase(each.host);
        // An old NCCL does not log how many hosts it spans.
        const bool spans_hosts = each.nodes < 0 && record.run.hosts > 1 && record.run.split.empty();
        const std::string between_hosts = spans_hosts ? each.network_kind : each.between_hosts();
        ranks.push_back({.host = each.host,
                         .crosses_hosts = record.run.hosts != 1,
                         .network = each.network,
                         .between_hosts = between_hosts,
                         .gdr = each.used_network ? each.gdr : "",
                         .plugin = each.plugin,
                         .hcas = each.hcas});
        if (each.nvls == Nvls::used) ranks.back().nvls = "on";
        if (each.nvls == Nvls::off) ranks.back().nvls = "off";
    }
    if (ranks.empty()) return;
    for (const std::string& host : without_log) ranks.push_back({.host = host, .crosses_hosts = true});
    std::ranges::move(transport_facts(ranks), std::back_inserter(record.facts));
}

constexpr std::string_view lost_rows_advice =
    "Import the test's own output, or remove the text that was added to its lines.";

/// Such a log would be stored as runs that measured nothing, although it shows that they did.
void refuse_if_all_rows_are_lost(const NamedLog& named) {
    const auto is_empty = [](const RunRecord& each) {
        return each.rows.empty() && each.run.verdict == Verdict::incomplete;
    };
    if (named.log.unused.first_unread_row == 0 || !std::ranges::all_of(named.log.runs, is_empty)) return;
    throw UsageError(fmt::format("{} has rows of a table, the first at line {}, but none can be read. {}", named.name,
                                 named.log.unused.first_unread_row, lost_rows_advice));
}

/// Removes the runs whose rows cannot be read. Returns a message about them, or "" if there were none.
std::string take_out_runs_with_lost_rows(NamedLog& named) {
    TestLog& log = named.log;
    TestLog kept{.unused = log.unused};
    std::vector<std::uint64_t> lines;
    for (std::size_t i = 0; i < log.runs.size(); ++i) {
        if (log.lost_rows_at[i] != 0) {
            lines.push_back(log.lost_rows_at[i]);
            continue;
        }
        kept.runs.push_back(std::move(log.runs[i]));
        kept.nccl_ranks.push_back(std::move(log.nccl_ranks[i]));
        kept.lost_rows_at.push_back(0);
    }
    log = std::move(kept);
    if (lines.empty()) return "";
    return fmt::format("{} has {} whose rows cannot be read, the first at line {}. {}", named.name,
                       count_of(lines.size(), "run"), lines.front(), lost_rows_advice);
}

NamedLog read_named_log(const std::string& path, const ImportOptions& options) {
    const auto bytes = open_log(path);
    LogContext context = options.context;
    context.source = log_name(path);
    for (const Collective* collective : all_collectives()) {
        if (collective->stages_in_place) context.staging_tests.emplace(collective->name);
    }
    if (options.dates_by_file) context.started = modified_time_of(path);
    NamedLog named{context.source, read_test_log(*bytes, context)};
    for (std::size_t i = 0; i < named.log.runs.size(); ++i)
        add_transport_facts(named.log.runs[i], named.log.nccl_ranks[i]);
    for (RunRecord& record : named.log.runs) redact(record);
    refuse_if_all_rows_are_lost(named);
    if (!named.log.runs.empty()) return named;
    const std::uint64_t overlong = named.log.unused.overlong;
    throw UsageError(fmt::format(
        "{} holds no table of nccl-tests{}. Name a file of its output, as text or -J JSON, plain or gzipped.",
        named.name,
        overlong == 0 ? ""
                      : fmt::format(", and {} longer than {} bytes", count_of(overlong, "line"), longest_line_bytes)));
}

[[noreturn]] void refuse_logs(const std::vector<std::string>& names, const std::string& first_cause, bool has_good) {
    const std::vector<std::string> others(names.begin() + 1, names.end());
    throw UsageError(fmt::format("{}{}{}", first_cause,
                                 others.empty() ? "" : fmt::format(" {} cannot be imported either.", list_of(others)),
                                 has_good ? " Nothing was stored: --keep-going stores the rest." : ""));
}

/// The stored runs that the runs in `logs` may repeat, continue, or be a truncated copy of.
std::vector<RunRecord> related_stored_runs(const std::string& file, const std::vector<NamedLog>& logs) {
    std::vector<RunRecord> stored;
    std::error_code missing;
    if (std::filesystem::file_size(file, missing) == 0 || missing) return stored;
    const auto is_related = related_run_filter(logs);
    read_runs(
        file, [&](const RunRecord& record) { return is_related(record.run.run_id); }, Timings::skip,
        [&](RunRecord record) { stored.push_back(std::move(record)); });
    return stored;
}

}  // namespace

int import_logs(ImportOptions options) {
    if (options.has_default_results) {
        const DefaultFile chosen = choose_default_file(options.results, current_environment());
        if (!chosen.warning.empty()) print_warning(chosen.warning);
        options.results = chosen.path;
    }
    require_appendable(options.results);
    std::vector<NamedLog> logs;
    std::vector<std::string> refused;
    std::vector<std::string> causes;
    for (const std::string& path : options.logs) {
        std::string cause;
        try {
            cause = take_out_runs_with_lost_rows(logs.emplace_back(read_named_log(path, options)));
        } catch (const UsageError& error) {
            cause = error.what();
        }
        if (cause.empty()) continue;
        refused.push_back(log_name(path));
        causes.push_back(std::move(cause));
    }
    if (!refused.empty() && (logs.empty() || !options.keeps_going)) refuse_logs(refused, causes[0], !logs.empty());
    for (const std::string& cause : causes) print_warning(cause);

    const std::vector<RunRecord> stored = related_stored_runs(options.results, logs);
    const ImportPlan plan = plan_import(std::move(logs), stored);
    const std::size_t added = options.is_dry_run ? plan.runs.size() : store_runs(options.results, plan.runs).size();
    const std::size_t known = plan.known + plan.runs.size() - added;
    print(plan.description + fmt::format("{} {} in {}{}.\n", options.is_dry_run ? "Would store" : "Stored",
                                         count_of(added, "run"), one_line(shell_line({options.results})),
                                         known == 0 ? "" : fmt::format(", which had {} already", known)));
    return refused.empty() ? 0 : exit_code(Verdict::incomplete);
}

}  // namespace rollcall
