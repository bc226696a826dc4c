#pragma once

#include "report/model/fabric_detail.hpp"

namespace rollcall::reports {

struct Tile {
    std::string tone;  ///< `h0` to `h4`, from as fast as its peers to much slower; `broken`; empty when not measured
    std::string text;
    std::string at;  ///< the host and rail
    std::string value;
    bool is_marked = false;  ///< it was measured, but also failed

    static void fields(auto& self, auto&& visit) {
        visit("tone", self.tone);
        visit("text", self.text);
        visit("at", self.at);
        visit("value", self.value);
        visit("is_marked", self.is_marked);
    }
};

struct TileRow {
    std::string label;
    bool is_bad = false;
    std::vector<Tile> tiles;

    static void fields(auto& self, auto&& visit) {
        visit("label", self.label);
        visit("is_bad", self.is_bad);
        visit("tiles", self.tiles);
    }
};

struct HeatMap {
    std::string title;
    std::string subtitle;
    std::string remark;
    std::vector<std::string> columns;
    std::vector<TileRow> rows;
    bool is_of_pairs = false;

    static void fields(auto& self, auto&& visit) {
        visit("title", self.title);
        visit("subtitle", self.subtitle);
        visit("remark", self.remark);
        visit("columns", self.columns);
        visit("rows", self.rows);
        visit("is_of_pairs", self.is_of_pairs);
        visit("is_dense", self.columns.size() > 16);
    }
};

/// The most rows or columns of a map. With more hosts, the worst keep a row each and the rest share rows. A shared tile
/// shows the worst of its readings.
constexpr int max_tiles_across = 48;

/// Host × rail, host × GPU and host × host, without any map that would be empty.
std::vector<HeatMap> heat_maps_of(const FabricDetail& detail);

/// `24.10 GB/s, 50% of its peers`, `hung` or `not measured`.
std::string reading_text(const PairBandwidth& reading);

}  // namespace rollcall::reports
