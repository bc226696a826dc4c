#pragma once

#include <map>
#include <string>

#include "importer/logged_run.hpp"

namespace rollcall {

/// Gives each run of one log an id of the form `import-START-WHOLE`. START is a hash of the settings, the ranks and the
/// first row, and WHOLE adds all the rows and the ending. Results files store these ids, so the hashes must never
/// change.
class RunNamer {
public:
    std::string id_of(const LoggedRun& logged);

private:
    std::map<std::uint64_t, int> times_seen_;
};

/// Returns `import-START-`, which a run shares with a truncated copy of itself. Empty if the run was not imported.
std::string_view start_of_id(std::string_view run_id);

/// Whether `shorter` is what a copy of `longer`'s log, made before it ended, would give.
bool is_cut_from(const RunRecord& shorter, const RunRecord& longer);

}  // namespace rollcall
