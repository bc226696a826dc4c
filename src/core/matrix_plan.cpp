#include "core/matrix_plan.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "core/bytes.hpp"
#include "core/text.hpp"

namespace rollcall {
namespace {

// These keys are stored in results files, so they must not change.
constexpr const char* matrix_name_key = "matrix.name";
constexpr const char* matrix_host_key = "matrix.host";
constexpr const char* matrix_skipped_key = "matrix.skipped";
constexpr std::string_view planned_prefix = "case.";
constexpr const char* matrix_id_key = "matrix.run_id";
constexpr const char* matrix_case_key = "matrix.case";
constexpr const char* matrix_interrupted_key = "matrix.cut_short";
constexpr const char* matrix_uncovered_key = "matrix.uncovered";
constexpr const char* matrix_waiting_key = "matrix.waiting";
constexpr const char* matrix_suspects_key = "matrix.suspects";

std::optional<Coverage> coverage_in(const std::vector<Fact>& stored) {
    if (std::ranges::count(stored, matrix_uncovered_key, &Fact::key) == 0) return std::nullopt;
    const auto hosts_at = [&](const char* key) {
        const auto fact = std::ranges::find(stored, key, &Fact::key);
        return fact == stored.end() || fact->value.empty() ? std::vector<std::string>() : split_text(fact->value, ',');
    };
    return Coverage{hosts_at(matrix_uncovered_key), hosts_at(matrix_waiting_key), hosts_at(matrix_suspects_key)};
}

/// `key` is `NUMBER.MEMBER`. A number above `max_number` comes from a damaged file, and is ignored.
void read_case_fact(std::vector<PlannedCase>& cases, std::string_view key, const std::string& value,
                    std::size_t max_number) {
    const std::size_t dot = key.find('.');
    const std::size_t number = to_number<std::size_t>(key.substr(0, dot)).value_or(0);
    if (number == 0 || number > max_number) return;
    cases.resize(std::max(cases.size(), number));
    PlannedCase& planned = cases[number - 1];
    const std::string_view member = key.substr(dot + 1);
    if (member == "layout") planned.layout = value;
    if (member == "test") planned.test = value;
    if (member == "variant") planned.variant = value;
    if (member == "bytes") planned.bytes = to_number<std::uint64_t>(value).value_or(0);
    if (member == "min_busbw") planned.min_busbw = to_number<double>(value).value_or(0);
    if (member == "digest") planned.digest = value;
}

}  // namespace

std::vector<Fact> matrix_plan_facts(const MatrixPlan& plan) {
    std::vector<Fact> facts{{"", matrix_name_key, plan.name}};
    for (const std::string& host : plan.hosts) facts.push_back({"", matrix_host_key, host});
    for (const auto& [name, value] : plan.inherited) facts.push_back({"", name, value});
    for (const auto& [host, verdict] : plan.skipped) {
        facts.push_back({host, matrix_skipped_key, std::string(name_of(verdict))});
    }
    for (const std::string& note : plan.notes) facts.push_back({"", Fact::note_key, note});
    for (std::size_t nth = 0; nth < plan.cases.size(); ++nth) {
        const auto add = [&](const char* member, const auto& value) {
            facts.push_back({"", fmt::format("{}{}.{}", planned_prefix, nth + 1, member), fmt::to_string(value)});
        };
        const PlannedCase& planned = plan.cases[nth];
        add("layout", planned.layout);
        add("test", planned.test);
        add("variant", planned.variant);
        add("bytes", planned.bytes);
        add("min_busbw", planned.min_busbw);
        add("digest", planned.digest);
    }
    return facts;
}

MatrixPlan matrix_plan_in(const std::vector<Fact>& facts) {
    MatrixPlan plan;
    for (const auto& [host, key, value] : facts) {
        if (key == matrix_name_key) plan.name = value;
        if (key == matrix_host_key) plan.hosts.push_back(value);
        if (key == matrix_skipped_key) plan.skipped[host] = parse_verdict(value).value_or(Verdict::error);
        if (key == Fact::note_key) plan.notes.push_back(value);
        if (key.starts_with(planned_prefix)) {
            read_case_fact(plan.cases, std::string_view(key).substr(planned_prefix.size()), value, facts.size());
        }
        if (!key.empty() && key.front() >= 'A' && key.front() <= 'Z') plan.inherited[key] = value;
    }
    return plan;
}

std::vector<Fact> coverage_facts(const Coverage& coverage) {
    const auto fact = [](const char* key, const std::vector<std::string>& hosts) {
        return Fact{"", key, fmt::format("{}", fmt::join(hosts, ","))};
    };
    if (coverage.waiting.empty()) return {fact(matrix_uncovered_key, coverage.uncovered)};
    return {fact(matrix_uncovered_key, coverage.uncovered), fact(matrix_waiting_key, coverage.waiting),
            fact(matrix_suspects_key, coverage.suspects)};
}

std::vector<Fact> matrix_link_facts(const MatrixLink& link) {
    std::vector<Fact> facts{{"", matrix_id_key, link.matrix_id}, {"", matrix_case_key, std::to_string(link.number)}};
    if (link.was_interrupted) facts.push_back({"", matrix_interrupted_key, "yes"});
    return facts;
}

std::optional<MatrixLink> matrix_link_in(const std::vector<Fact>& facts) {
    const auto id = std::ranges::find(facts, matrix_id_key, &Fact::key);
    if (id == facts.end()) return std::nullopt;
    const auto case_fact = std::ranges::find(facts, matrix_case_key, &Fact::key);
    const auto number = case_fact == facts.end() ? std::nullopt : to_number<std::size_t>(case_fact->value);
    if (!number) return std::nullopt;
    return MatrixLink{id->value, *number, std::ranges::count(facts, matrix_interrupted_key, &Fact::key) > 0,
                      coverage_in(facts)};
}

std::string tag_in(const std::vector<Fact>& facts, const std::string& name) {
    const auto fact = std::ranges::find(facts, Fact::tag_prefix + name, &Fact::key);
    return fact == facts.end() ? "" : fact->value;
}

std::string describe(const PlannedCase& planned) {
    return fmt::format("{} {}{}{}", planned.layout, planned.test,
                       planned.bytes == 0 ? "" : " " + format_bytes(planned.bytes),
                       planned.variant.empty() ? "" : " " + planned.variant);
}

}  // namespace rollcall
