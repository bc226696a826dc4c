#pragma once

#include "report/model/report.hpp"
#include "report/page/chart.hpp"
#include "report/page/heat_map.hpp"

// The text and layout of a report. The HTML and Markdown templates are both filled from a `Page`, so every string in it
// is plain text.

namespace rollcall::reports {

struct Cell {
    std::string text;
    std::string annotation;  ///< shown after `text`, in smaller type
    std::string tone;        ///< `good`, `warn`, `bad`, `quiet`, `name` or `code`; the text must be clear without it
    std::string link;        ///< the anchor of a card
    bool is_number = false;
    std::vector<std::string> further_lines;  ///< in smaller type
    std::string bar_percent;                 ///< the length of a bar before the text; empty for none

    static void fields(auto& self, auto&& visit) {
        visit("text", self.text);
        visit("annotation", self.annotation);
        visit("tone", self.tone);
        visit("link", self.link);
        visit("is_number", self.is_number);
        visit("further_lines", self.further_lines);
        visit("bar_percent", self.bar_percent);
    }
};

struct TableRow {
    std::vector<Cell> cells;

    static void fields(auto& self, auto&& visit) { visit("cells", self.cells); }
};

struct Table {
    std::string title;
    std::vector<Cell> headers;
    std::vector<TableRow> rows;
    std::string remark;  ///< how to read it, and what it leaves out
    bool is_collapsed = false;

    static void fields(auto& self, auto&& visit) {
        visit("title", self.title);
        visit("headers", self.headers);
        visit("rows", self.rows);
        visit("remark", self.remark);
        visit("is_collapsed", self.is_collapsed);
    }
};

/// A box within a section, such as one run.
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
    std::vector<Cell> facts;  ///< each cell's annotation is its label

    static void fields(auto& self, auto&& visit) {
        visit("title", self.title);
        visit("anchor", self.anchor);
        visit("badge", self.badge);
        visit("subtitle", self.subtitle);
        visit("has_facts", !self.facts.empty());
        visit("facts", self.facts);
        visit("command", self.command);
        visit("notes", self.notes);
        visit("has_charts", !self.charts.empty());
        visit("charts", self.charts);
        visit("has_heat_maps", !self.heat_maps.empty());
        visit("heat_maps", self.heat_maps);
        visit("tables", self.tables);
        visit("is_collapsed", self.is_collapsed);
    }
};

struct Section {
    std::string title;
    std::string anchor;
    std::string remark;
    std::vector<Card> cards;
    bool is_collapsed = false;

    static void fields(auto& self, auto&& visit) {
        visit("title", self.title);
        visit("anchor", self.anchor);
        visit("remark", self.remark);
        visit("cards", self.cards);
        visit("is_collapsed", self.is_collapsed);
    }
};

struct Page {
    Cell verdict;
    std::string headline;
    std::string summary;
    std::vector<Cell> metadata;  ///< each cell's annotation is its label
    std::vector<Section> sections;
    std::string version;

    static void fields(auto& self, auto&& visit) {
        visit("verdict", self.verdict);
        visit("headline", self.headline);
        visit("summary", self.summary);
        visit("metadata", self.metadata);
        visit("sections", self.sections);
        visit("version", self.version);
    }
};

Page make_page(const Report& report);

std::string format_html(const Page& page);
std::string format_markdown(const Page& page);

}  // namespace rollcall::reports
