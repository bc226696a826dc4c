#include <fmt/format.h>

#include <cmath>
#include <concepts>
#include <map>
#include <utility>

#include "report/export/export.hpp"
#include "report/model/escape.hpp"
#include "report/model/run_summary.hpp"

namespace rollcall::reports {
namespace {

std::string csv_cell(const std::string& text) { return csv_text(text); }
std::string csv_cell(Verdict verdict) { return std::string(rollcall::name_of(verdict)); }
std::string csv_cell(double value) { return std::isfinite(value) ? fmt::format("{}", value) : ""; }
std::string csv_cell(std::integral auto value) { return fmt::format("{:d}", value); }

enum class CsvPart { names, values, blanks };

/// Columns of a row and its run that come after the older ones, because a script may find a column by its position.
struct LaterColumns {
    AlgorithmChoice choice;
    bool shows_algorithm = false;

    static bool has(std::string_view name) {
        return name == "algo" || name == "proto" || name == "channels" || name == "shows_algorithm";
    }
    static void fields(auto& self, auto&& visit) {
        AlgorithmChoice::fields(self.choice, visit);
        visit("shows_algorithm", self.shows_algorithm);
    }
};

/// Returns a comma and a cell for each member that is not a list. The counts of calls are left out, because a row and a
/// run use the same names for them.
template <class Record>
std::string csv_cells(const Record& record, CsvPart part, std::string_view prefix = "") {
    constexpr bool has_later_columns = std::same_as<Record, Row> || std::same_as<Record, Run>;
    std::string text;
    Record::fields(record, [&](std::string_view name, const auto& member) {
        if constexpr (requires { csv_cell(member); }) {
            if (name == "run_id" || name == "calls" || name == "verified_calls") return;
            if (has_later_columns && LaterColumns::has(name)) return;
            text += ',';
            if (part == CsvPart::names) text += fmt::format("{}{}", prefix, name);
            if (part == CsvPart::values && (name != "channels" || csv_cell(member) != "0")) text += csv_cell(member);
        }
    });
    return text;
}

/// A row of /burn, and its GPU.
struct BurnLine {
    BurnRow row;
    Rank rank;

    static void fields(auto& self, auto&& visit) {
        visit("host", self.rank.host);
        visit("uuid", self.rank.uuid);
        BurnRow::fields(self.row, visit);
    }
};

class CsvExporter final : public Exporter {
public:
    explicit CsvExporter(TextSink write) : write_(std::move(write)) {}

    void add(const RunRecord& record) override {
        std::string tags;
        for (const auto& [key, value] : tags_of(record))
            tags += fmt::format("{}{}={}", tags.empty() ? "" : " ", key, value);
        const Run& run = record.run;
        const std::string id = csv_text(run.run_id);
        const std::string of_run = fmt::format("{},{}", csv_cells(run, CsvPart::values), csv_text(tags));
        std::string text = std::exchange(heading_, {});
        const auto add_line = [&](const std::string& of_row, const std::string& row_calls, const std::string& of_others,
                                  const AlgorithmChoice& choice = {}, const TuningRow* candidate = nullptr) {
            text += fmt::format("{}{}{},{},{},{}{}{}{}\n", id, of_row, of_run, row_calls, run.calls.made,
                                run.calls.verified, of_others,
                                csv_cells(LaterColumns{choice, run.method.shows_algorithm}, CsvPart::values),
                                candidate != nullptr ? csv_cells(*candidate, CsvPart::values) : no_tuning_row_);
        };
        for (const Row& row : record.rows)
            add_line(csv_cells(row, CsvPart::values), fmt::format("{},{}", row.calls.made, row.calls.verified),
                     no_burn_row_ + no_replay_row_, row.choice);
        std::map<int, Rank> rank_of;
        for (const Rank& rank : record.ranks) rank_of[rank.rank] = rank;
        for (const BurnRow& row : record.burn_rows)
            add_line(no_row_, ",", csv_cells(BurnLine{row, rank_of[row.rank]}, CsvPart::values) + no_replay_row_);
        for (const ReplayRow& row : record.replay_rows)
            add_line(no_row_, ",", no_burn_row_ + csv_cells(row, CsvPart::values));
        for (const TuningRow& row : record.tuning_rows) add_line(no_row_, ",", no_burn_row_ + no_replay_row_, {}, &row);
        if (record.rows.empty() && record.burn_rows.empty() && record.replay_rows.empty() && record.tuning_rows.empty())
            add_line(no_row_, ",", no_burn_row_ + no_replay_row_);
        write_(text);
    }

    void finish() override { write_(heading_); }

private:
    TextSink write_;
    std::string heading_ =
        fmt::format("run_id{}{},tags,calls,verified_calls,run_calls,run_verified_calls{}{}{}{}\n",
                    csv_cells(Row{}, CsvPart::names), csv_cells(Run{}, CsvPart::names),
                    csv_cells(BurnLine{}, CsvPart::names, "burn_"), csv_cells(ReplayRow{}, CsvPart::names, "replay_"),
                    csv_cells(LaterColumns{}, CsvPart::names), csv_cells(TuningRow{}, CsvPart::names, "tuning_"));
    std::string no_row_ = csv_cells(Row{}, CsvPart::blanks);
    std::string no_burn_row_ = csv_cells(BurnLine{}, CsvPart::blanks);
    std::string no_replay_row_ = csv_cells(ReplayRow{}, CsvPart::blanks);
    std::string no_tuning_row_ = csv_cells(TuningRow{}, CsvPart::blanks);
};

}  // namespace

std::unique_ptr<Exporter> csv_exporter(TextSink write) { return std::make_unique<CsvExporter>(std::move(write)); }

}  // namespace rollcall::reports
