#pragma once

#include <optional>

#include "judge/group_speed.hpp"
#include "report/model/burn_detail.hpp"
#include "report/model/fabric_detail.hpp"
#include "report/model/inventory.hpp"
#include "report/model/published.hpp"
#include "report/model/replay_detail.hpp"
#include "report/model/tuning_detail.hpp"

// What a report keeps of the runs that it shows in full.

namespace rollcall::reports {

/// One size of a curve. Like the limits, it uses the slowest cycle. `wrong` is the sum over all cycles.
struct CurvePoint {
    std::uint64_t bytes = 0;
    double time_us = 0;
    double time_min_us = 0;
    double time_max_us = 0;
    double algbw = 0;
    double busbw = 0;
    std::int64_t wrong = Row::unchecked;
    std::int64_t cycles = 1;
    AlgorithmChoice choice;

    Speed slowest_rank() const { return speed_of_slowest({time_us, busbw}, time_max_us); }

    static void fields(auto& self, auto&& visit) {
        visit("bytes", self.bytes);
        visit("time_us", self.time_us);
        visit("time_min_us", self.time_min_us);
        visit("time_max_us", self.time_max_us);
        visit("algbw", self.algbw);
        visit("busbw", self.busbw);
        visit("wrong", self.wrong);
        visit("cycles", self.cycles);
        AlgorithmChoice::fields(self.choice, visit);
    }
};

struct Curve {
    std::string dtype;
    std::string op;
    std::int32_t root = -1;
    bool in_place = false;
    bool staged = false;
    std::vector<CurvePoint> points;  ///< by size

    static void fields(auto& self, auto&& visit) {
        visit("dtype", self.dtype);
        visit("op", self.op);
        visit("root", self.root);
        visit("in_place", self.in_place);
        visit("staged", self.staged);
        visit("points", self.points);
    }
};

struct RankTime {
    std::int32_t rank = 0;
    std::string host;
    double time_us = 0;

    static void fields(auto& self, auto&& visit) {
        visit("rank", self.rank);
        visit("host", self.host);
        visit("time_us", self.time_us);
    }
};

struct HostTime {
    std::string host;
    double time_us = 0;  ///< the mean over the host's ranks

    static void fields(auto& self, auto&& visit) {
        visit("host", self.host);
        visit("time_us", self.time_us);
    }
};

/// The ranks' times in the slowest row of the largest size.
struct RankTimes {
    std::string row;  ///< as `describe(Row)` gives it
    double median_us = 0;
    std::vector<RankTime> ranks;  ///< the slowest first
    std::vector<HostTime> hosts;  ///< the slowest first

    static void fields(auto& self, auto&& visit) {
        visit("row", self.row);
        visit("median_us", self.median_us);
        visit("ranks", self.ranks);
        visit("hosts", self.hosts);
    }
};

struct CycleTime {
    std::int64_t cycle = 0;
    double time_us = 0;
    SoakSummary soak;

    static void fields(auto& self, auto&& visit) {
        visit("cycle", self.cycle);
        visit("time_us", self.time_us);
        visit("soak", self.soak);
    }
};

/// The times of one size, case and placement in each cycle, or in each summary of a soak.
struct TimeSeries {
    std::string row;  ///< as `describe(Row)` gives it
    std::vector<CycleTime> cycle_times;

    static void fields(auto& self, auto&& visit) {
        visit("row", self.row);
        visit("moments", self.cycle_times);
    }
};

struct RunDetail {
    Run run;
    std::vector<std::string> notes;
    std::vector<Curve> curves;
    std::optional<RankTimes> rank_times;
    std::optional<TimeSeries> time_series;
    std::vector<PublishedFigure> published;
    std::vector<HostGroup> inventory;
    std::vector<Rank> ranks;
    std::vector<Setting> settings;
    std::vector<CommunicatorRow> communicators;
    std::optional<FabricDetail> fabric;
    std::vector<Part> parts;
    std::vector<GpuEvent> gpu_events;
    std::optional<BurnDetail> burn;
    std::optional<ReplayDetail> replay;
    std::optional<TuningDetail> tuning;
    bool is_condensed = false;  ///< the file with the whole run is missing, as a note says

    static void fields(auto& self, auto&& visit) {
        visit("run", self.run);
        visit("notes", self.notes);
        visit("curves", self.curves);
        visit("spread", self.rank_times);
        visit("course", self.time_series);
        visit("published", self.published);
        visit("inventory", self.inventory);
        visit("ranks", self.ranks);
        visit("settings", self.settings);
        visit("communicators", self.communicators);
        visit("fabric", self.fabric);
        visit("parts", self.parts);
        visit("gpu_events", self.gpu_events);
        visit("burn", self.burn);
        visit("replay", self.replay);
        visit("tuning", self.tuning);
        visit("is_condensed", self.is_condensed);
    }
};

RunDetail detail_of(const RunRecord& record);

/// In the order of their first rows.
std::vector<Curve> curves_of(const std::vector<Row>& rows);

}  // namespace rollcall::reports
