#pragma once

#include <functional>
#include <memory>
#include <string_view>

#include "core/records.hpp"
#include "history/history.hpp"

namespace rollcall::reports {

using TextSink = std::function<void(std::string_view)>;

/// Turns runs into text for other programs, one at a time. Nothing is written before the first `add`.
class Exporter {
public:
    virtual ~Exporter() = default;

    virtual void add(const RunRecord& record) = 0;
    virtual void finish() = 0;
};

std::unique_ptr<Exporter> csv_exporter(TextSink write);
/// The only exporter that uses times by rank and by iteration, and telemetry.
std::unique_ptr<Exporter> json_exporter(TextSink write);
std::unique_ptr<Exporter> junit_exporter(TextSink write);
std::unique_ptr<Exporter> prometheus_exporter(TextSink write);

std::string format_json(const History& history);

}  // namespace rollcall::reports
