#pragma once

#include "report/model/report.hpp"
#include "report/page/chart.hpp"
#include "report/page/heat_map.hpp"

// A report as a reader sees it: worded, ordered and cut to length. HTML and Markdown are two templates over this, and
// every string in it is plain text.

namespace rollcall::reports {

struct Cell {
    std::string text;
    std::string annotation;  ///< in smaller type
    std::string tone;        ///< `good`, `warn`, `bad`, `quiet` or `code`; never the only sign of anything
    std::string link;        ///< the anchor of a part
    bool is_number = false;

    static void fields(auto& self, auto&& visit) {
        visit("text", self.text);
        visit("aside", self.annotation);
        visit("tone", self.tone);
        visit("link", self.link);
        visit("is_number", self.is_number);
    }
};

struct TableRow {
    std::vector<Cell> cells;

    static void fields(auto& self, auto&& visit) { visit("cells", self.cells); }
};

struct Table {
    std::string title;
    std::vector<Cell> headers;
    std::vector<TableRow> lines;
    std::string remark;  ///< how to read it, and what it leaves out
    bool is_collapsed = false;

    static void fields(auto& self, auto&& visit) {
        visit("title", self.title);
        visit("heads", self.headers);
        visit("lines", self.lines);
        visit("remark", self.remark);
        visit("is_folded", self.is_collapsed);
    }
};

/// A card on the page.
struct Card {
    std::string title;
    std::string anchor;
    std::optional<Cell> badge;
    std::string subtitle;
    std::string command;
    std::vector<std::string> notes;
    std::vector<Chart> charts;
    std::vector<Table> tables;
    bool is_collapsed = false;
    std::vector<HeatMap> heat_maps;

    static void fields(auto& self, auto&& visit) {
        visit("title", self.title);
        visit("anchor", self.anchor);
        visit("badge", self.badge);
        visit("subtitle", self.subtitle);
        visit("command", self.command);
        visit("notes", self.notes);
        visit("has_charts", !self.charts.empty());
        visit("charts", self.charts);
        visit("has_heat_maps", !self.heat_maps.empty());
        visit("heat_maps", self.heat_maps);
        visit("tables", self.tables);
        visit("is_folded", self.is_collapsed);
    }
};

struct Section {
    std::string title;
    std::string anchor;
    std::string remark;
    std::vector<Card> cards;

    static void fields(auto& self, auto&& visit) {
        visit("title", self.title);
        visit("anchor", self.anchor);
        visit("remark", self.remark);
        visit("parts", self.cards);
    }
};

struct Page {
    Cell verdict;
    std::string headline;
    std::string summary;
    std::vector<Cell> metadata;  ///< each aside names its text
    std::vector<Section> sections;
    std::string version;

    static void fields(auto& self, auto&& visit) {
        visit("verdict", self.verdict);
        visit("headline", self.headline);
        visit("summary", self.summary);
        visit("particulars", self.metadata);
        visit("sections", self.sections);
        visit("version", self.version);
    }
};

Page make_page(const Report& report);

std::string format_html(const Page& page);
std::string format_markdown(const Page& page);

}  // namespace rollcall::reports
