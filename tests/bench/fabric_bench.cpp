// fabric_bench [TRIALS [HOSTS...]] tests the fault search against its targets in a seeded simulation. It exits with 1
// if a target is missed.

#include <fmt/format.h>

#include <algorithm>
#include <cstdio>

#include "core/text.hpp"
#include "simulator/fabric_simulator.hpp"

namespace {

using namespace rollcall;
using namespace rollcall::simulation;

enum class Planted { none, one_rail, rails_of_a_tenth, tenth_of_hosts };

struct Case {
    std::string_view name;
    Planted planted;
    int percent;
};

constexpr int target_percent = 15;

constexpr Case cases[] = {
    {"healthy", Planted::none, 0},
    {"one rail", Planted::one_rail, 15},
    {"a rail on a tenth", Planted::rails_of_a_tenth, 15},
    {"all rails on a tenth", Planted::tenth_of_hosts, 15},
    {"one rail", Planted::one_rail, 12},
    {"a rail on a tenth", Planted::rails_of_a_tenth, 12},
    {"one rail", Planted::one_rail, 10},
    {"a rail on a tenth", Planted::rails_of_a_tenth, 10},
    {"one rail", Planted::one_rail, 8},
    {"a rail on a tenth", Planted::rails_of_a_tenth, 8},
};

/// The first four members count trials.
struct Counts {
    int quick = 0;
    int all_named = 0;
    int wrongly_blamed = 0;
    int without_fault = 0;
    int most_rounds = 0;
    double longest_plan_s = 0;
};

Counts run(int hosts, bool has_tails, const Case& each, int trials) {
    Cluster cluster = cluster_of(hosts);
    cluster.tail_share = has_tails ? 0.02 : 0;
    const int tenth = (hosts + 9) / 10;
    const int faulty_hosts = each.planted == Planted::none ? 0 : each.planted == Planted::one_rail ? 1 : tenth;
    Counts counts;
    for (int trial = 0; trial < trials; ++trial) {
        std::seed_seq seeds{hosts, static_cast<int>(has_tails), static_cast<int>(each.planted), each.percent, trial,
                            trials};
        std::mt19937_64 random(seeds);
        plant(cluster, faulty_hosts, each.percent / 100.0, each.planted == Planted::tenth_of_hosts, random);
        Result result = simulate(cluster, random());
        const int rounds = result.rounds[search::Scope::rails];
        counts.quick += rounds <= 4 ? 1 : 0;
        counts.all_named += result.names_every_fault(cluster) ? 1 : 0;
        counts.wrongly_blamed += result.blames_healthy_part(cluster) ? 1 : 0;
        counts.without_fault += result.diagnosis.faults.empty() ? 1 : 0;
        counts.most_rounds = std::max(counts.most_rounds, rounds);
        counts.longest_plan_s = std::max(counts.longest_plan_s, result.longest_plan_s);
    }
    return counts;
}

bool report(int hosts, bool has_tails, const Case& each, int trials) {
    const Counts counts = run(hosts, has_tails, each, trials);
    const auto percent = [&](int count) { return 100.0 * count / trials; };
    const bool is_healthy = each.planted == Planted::none;
    const bool is_met = counts.most_rounds <= 6 && counts.longest_plan_s < 1 &&
                        percent(counts.wrongly_blamed) <= (has_tails ? 1 : 0.5) &&
                        (!is_healthy || percent(counts.quick) >= (has_tails ? 85 : 99)) &&
                        (each.percent != target_percent || percent(counts.all_named) >= 99);
    fmt::print("{:5}  {:5}  {:20}  {:3}%  {:11}  {:8.1f}%  {:8.1f}%  {:14.1f}%  {:6.1f}%  {:6.3f} s  {}\n", hosts,
               has_tails ? "heavy" : "none", each.name, each.percent, counts.most_rounds, percent(counts.quick),
               percent(counts.all_named), percent(counts.wrongly_blamed), percent(counts.without_fault),
               counts.longest_plan_s, is_met ? "" : "MISSED");
    std::fflush(stdout);
    return is_met;
}

}  // namespace

int main(int argc, char** argv) {
    std::vector<int> numbers;
    for (const std::string_view word : std::span(argv + 1, argv + argc))
        numbers.push_back(to_number<int>(word).value_or(0));
    if (std::ranges::any_of(numbers, [](int number) { return number < 1; })) {
        std::fputs("usage: fabric_bench [TRIALS [HOSTS...]]\n", stderr);
        return 2;
    }
    const int trials = numbers.empty() ? 1000 : numbers.front();
    std::vector<int> sizes{4, 6, 16, 64, 1024, 4096};
    if (numbers.size() > 1) sizes.assign(numbers.begin() + 1, numbers.end());

    std::puts(
        "hosts  tails  case                  slow  most rounds  at most 4  all named   healthy blamed   passed  "
        "planning");
    bool all_met = true;
    for (const int hosts : sizes) {
        for (const Case& each : cases) {
            for (const bool has_tails : {false, true}) all_met &= report(hosts, has_tails, each, trials);
        }
    }
    return all_met ? 0 : 1;
}
