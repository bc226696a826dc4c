#pragma once

#include "core/algorithm_names.hpp"
#include "report/page/page.hpp"

// The sections of a page, and the helpers that they share.

namespace rollcall::reports {

constexpr const char* telemetry_anchor = "telemetry";

/// The gravest faults, and then a collapsed section with the rest.
std::vector<Section> fault_sections(const Report& report);
Section findings_section(const Report& report);
Section hosts_section(const Report& report);
Section matrix_section(const Report& report);
Section cases_section(const Report& report);
Section trend_section(const Report& report);
Section runs_section(const Report& report);
Section telemetry_section(const Report& report);
Section inventory_section(const Report& report);
Section settings_section(const Report& report);

// Only in the report of one host.
Section peer_figures_section(const Report& report);
Section host_parts_section(const HostCase& host);
Section host_runs_section(const HostCase& host);

std::vector<Chart> charts_of(const RunDetail& detail, const RunSummary& summary);
/// Collapsed tables of the GPUs, NICs and hosts, with the parts in `findings` first. Empty for a run that has no parts.
std::vector<Table> parts_tables(const RunDetail& detail, const std::vector<const Finding*>& findings);
void add_fabric(const FabricDetail& detail, Card& card);
void add_burn(const RunDetail& detail, const BurnDetail& burn, Card& card);
void add_replay(const ReplayDetail& replay, int job_ranks, Card& card);
void add_tuning(const TuningDetail& tuning, Card& card);

/// Curves with a missed limit or wrong data come first. Otherwise, out-of-place curves come before in-place ones.
std::vector<const Curve*> curves_by_priority(const RunDetail& detail, const RunSummary& summary);
/// What NCCL chose for the points of these curves.
std::vector<ChoiceRange> choices_in(const std::vector<const Curve*>& curves);
std::string curve_text(const Curve& curve);
std::string rank_text(const RankTime& rank);

/// Null unless the report is of one matrix and nothing else.
const MatrixSummary* only_matrix(const Report& report);
std::string matrix_headline(const MatrixSummary& matrix);

Cell verdict_cell(Verdict verdict);
Cell limit_status_cell(LimitStatus status, std::string annotation);
Cell number_cell(std::string text, std::string annotation = "");
Cell wrong_cell(std::int64_t wrong);

/// Empty for a run that is not shown in full.
std::string anchor_of(const Report& report, const std::string& run_id);
const RunSummary& summary_of(const Report& report, const RunDetail& detail);

/// Cuts the table to `max_count` rows, and adds a remark that says so.
void cut_table(Table& table, std::size_t max_count, std::string_view noun);
/// Adds the table to the card. Its rows after the first `shown` go into a collapsed table, which has `title`.
void fold_rest(Table table, std::size_t shown, std::string title, Card& card);
void add_sentence(std::string& text, std::string_view sentence);

}  // namespace rollcall::reports
