#include "nccl_log/nccl_log_files.hpp"

#include <fmt/format.h>
#include <algorithm>
#include "core/errors.hpp"
#include "core/text.hpp"
#include "system/console.hpp"
#include "system/lines.hpp"

namespace rollcall {

NcclLogSummary read_nccl_logs(const std::vector<std::string>& paths) {
    NcclLog log;
    const std::vector<std::string> files = log_files_in(paths);
    std::vector<std::string> foreign;
    for (const std::string& file : files) {
        try {
            if (log.read(*open_log(file), log_name(file)) == 0) foreign.push_back(log_name(file));
        } catch (const EndlessLine& error) {
            // A job's folder may hold a core dump or a checkpoint beside its logs.
            if (std::ranges::count(paths, file) > 0) throw;
            print_warning(error.what());
            foreign.push_back(file);
        }
    }
    const std::string lack = fmt::format("no line of NCCL's log is in {}.", list_of(foreign, 3));
    if (foreign.size() == files.size()) throw UsageError(lack + " Run the job with NCCL_DEBUG=INFO.");
    if (!foreign.empty()) print_warning(lack);

    NcclLogSummary summary = log.summary();
    if (summary.overlong_lines > 0) {
        print_warning(fmt::format("skipped {} of more than {} bytes.", count_of(summary.overlong_lines, "line"),
                                  longest_line_bytes));
    }
    return summary;
}

}  // namespace rollcall
