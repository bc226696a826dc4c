#include <fmt/format.h>

#include <nlohmann/json.hpp>
#include <utility>

#include "core/version.hpp"
#include "report/export/export.hpp"
#include "report/model/escape.hpp"
#include "report/model/report.hpp"
#include "report/page/headline.hpp"

// The JSON library is slow to compile, so the report and the export share this file.

namespace rollcall::reports {
namespace {

using Document = nlohmann::ordered_json;

/// Within a version, keys may be added, but are never changed or removed.
constexpr int document_version = 1;

/// A number that is not finite becomes null, and so does a part of NCCL's choice that is not known.
template <class Value>
Document document_of(const Value& value) {
    using rollcall::name_of;
    if constexpr (std::is_enum_v<Value>) {
        return name_of(value);
    } else if constexpr (std::is_arithmetic_v<Value>) {
        return value;
    } else if constexpr (std::is_same_v<Value, std::string>) {
        return valid_utf8(value);
    } else if constexpr (requires { value.has_value(); }) {
        return value ? document_of(*value) : Document();
    } else if constexpr (requires { value.begin(); }) {
        Document list = Document::array();
        for (const auto& item : value) list.push_back(document_of(item));
        return list;
    } else {
        Document::object_t object;
        // Without `reserve`, each reallocation would copy all earlier members, however large.
        std::size_t members = 0;
        Value::fields(value, [&](const char* /*name*/, const auto& /*member*/) { ++members; });
        object.reserve(members);
        Value::fields(value,
                      [&](const char* name, const auto& member) { object.emplace_back(name, document_of(member)); });
        if constexpr (requires { value.choice.is_known(); }) {
            if (value.choice.algo.empty()) object["algo"] = nullptr;
            if (value.choice.proto.empty()) object["proto"] = nullptr;
            if (value.choice.channels <= 0) object["channels"] = nullptr;
        }
        return object;
    }
}

/// The keys that start every document, up to and including the comma after them.
std::string opening_of(std::string_view format) {
    return fmt::format(R"({{"format":"{}","format_version":{},"rollcall_version":"{}",)", format, document_version,
                       version());
}

class JsonExporter final : public Exporter {
public:
    explicit JsonExporter(TextSink write) : write_(std::move(write)) {}

    void add(const RunRecord& record) override {
        write_(opening_.empty() ? ",\n" : std::exchange(opening_, {}));
        write_(document_of(record).dump());
    }

    void finish() override { write_(opening_ + "\n]}\n"); }

private:
    TextSink write_;
    std::string opening_ = opening_of("rollcall-export") + "\"runs\":[\n";
};

}  // namespace

std::string format_json(const Report& report) {
    return opening_of("rollcall-report") + "\"headline\":" + document_of(headline_of(report)).dump() + "," +
           document_of(report).dump().substr(1) + "\n";
}

std::string format_json(const History& history) {
    return opening_of("rollcall-history") + document_of(history).dump().substr(1) + "\n";
}

std::unique_ptr<Exporter> json_exporter(TextSink write) { return std::make_unique<JsonExporter>(std::move(write)); }

}  // namespace rollcall::reports
