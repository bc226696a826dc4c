#pragma once

#include <map>
#include <string>

#include "importer/logged_run.hpp"

namespace rollcall {

/// Names the runs of one log by what they hold, as `import-START-WHOLE`. START stands for the settings, ranks and first
/// row, and WHOLE for all the rows and the ending too. Files hold these ids, so the recipe must never change.
class RunNamer {
public:
    std::string id_of(const LoggedRun& logged);

private:
    std::map<std::uint64_t, int> times_seen_;
};

/// `import-START-`, which a run shares with a copy of itself that was cut off. Empty for an id that is no import's.
std::string_view start_of_id(std::string_view run_id);

/// Whether `shorter` is what a copy of `longer`'s log, made before it ended, would give.
bool is_cut_from(const RunRecord& shorter, const RunRecord& longer);

}  // namespace rollcall
