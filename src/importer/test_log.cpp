#include "importer/test_log.hpp"

#include <algorithm>

#include "importer/json_reader.hpp"
#include "importer/run_identity.hpp"
#include "importer/run_judgement.hpp"
#include "importer/table_reader.hpp"
#include "system/lines.hpp"

namespace rollcall {
namespace {

/// Another job's lines may lie among a run's own.
std::vector<NcclRank> nccl_ranks_of(const LoggedRun& run) {
    if (run.is_mixed) return {};
    std::set<std::pair<std::string_view, int>> listed;
    for (const Rank& rank : run.record.ranks) listed.emplace(rank.host, rank.pid);
    std::vector<NcclRank> ranks = run.nccl_log.summary().ranks;
    std::erase_if(ranks, [&](const NcclRank& rank) {
        return !listed.empty() && !listed.contains({rank.host, rank.pid});
    });
    return ranks;
}

}  // namespace

TestLog read_test_log(std::istream& bytes, const LogContext& context) {
    TestLog log;
    LineReader lines(bytes, context.source);
    JsonReader json(log.unused);
    TableReader tables(log.unused);
    while (true) {
        json.read(lines.text(), lines.number());
        const auto line = lines.next();
        if (!line) break;
        tables.read(*line, json.lines() + lines.number());
    }
    std::vector<LoggedRun> runs = json.finish();
    for (LoggedRun& run : tables.finish()) runs.push_back(std::move(run));
    std::ranges::stable_sort(runs, {}, &LoggedRun::first_line);
    log.unused.overlong = lines.overlong_lines();

    RunNamer namer;
    for (LoggedRun& run : runs) {
        run.record.run.run_id = namer.id_of(run);
        log.nccl_ranks.push_back(nccl_ranks_of(run));
        const std::uint64_t unread_row = run.first_unread_row;
        const RunRecord& record = log.runs.emplace_back(record_of(std::move(run), context));
        log.lost_rows_at.push_back(record.rows.empty() && record.run.verdict == Verdict::incomplete ? unread_row : 0);
    }
    return log;
}

}  // namespace rollcall
