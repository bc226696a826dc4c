#pragma once

#include <map>
#include <string>
#include <vector>

#include "job_logs/messages/job_messages.hpp"

namespace rollcall::job_logs {

/// Reads the text of `ncclras`, which src/ras/client_support.cc writes in NCCL 2.24 and later.
class RasTextReader {
public:
    explicit RasTextReader(std::vector<RasReport>& reports) : reports_(reports) {}

    void take(std::string_view line);

private:
    enum class Part : std::uint8_t {
        none,
        totals,
        groups,
        silent_processes,
        dead_processes,
        missing,
        errors,
        counts,
        other
    };

    bool take_heading(std::string_view text);
    void take_table_row(std::string_view text);
    void take_silent(std::string_view text, bool is_dead);
    void take_member(std::string_view text);
    RasReport& report();

    std::vector<RasReport>& reports_;
    std::optional<std::size_t> current_;
    Part part_ = Part::none;
    std::map<int, int> size_of_group_;
    std::string communicator_;
    int size_ = 0;
    std::int64_t launched_ = 0;  ///< by the ranks that are being listed
};

}  // namespace rollcall::job_logs
