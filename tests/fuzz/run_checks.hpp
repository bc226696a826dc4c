#pragma once

#include <cmath>

#include "fuzz.hpp"
#include "importer/import_plan.hpp"

namespace rollcall::fuzz {

/// What must hold for the runs of any log.
inline void check_import(const std::string& text) {
    std::istringstream bytes(text);
    const TestLog log = read_test_log(bytes, {});
    for (const RunRecord& record : log.runs) {
        const Run& run = record.run;
        require(run.verdict <= Verdict::skipped || !record.findings.empty());
        require(run.verdict != Verdict::pass || !record.rows.empty());
        require(std::ssize(record.ranks) <= run.ranks && run.hosts <= run.ranks);
        for (const Row& row : record.rows) {
            require(row.wrong >= Row::unchecked && (row.wrong <= 0 || run.verdict == Verdict::corrupt));
            require(std::isfinite(row.time_us) && std::isfinite(row.busbw) && row.time_us >= 0 && row.busbw >= 0);
        }
    }
    require(plan_import({{"", log}}, plan_import({{"", log}}, {}).runs).runs.empty());
}

}  // namespace rollcall::fuzz
