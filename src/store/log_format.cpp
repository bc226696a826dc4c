#include "store/log_format.hpp"

#include "core/codec.hpp"
#include "core/gpu_events.hpp"
#include "core/secrets.hpp"
#include "store/crc.hpp"

namespace rollcall::store {
namespace {

enum class Kind : char {
    start = 'S',
    progress = 'P',
    round = 'R',
    period = 'Y',
    tuning = 'T',
    gpu_event = 'G',
    burn = 'B',
    whole = 'W',
    handed_over = 'F'
};

constexpr std::size_t length_bytes = 8;
constexpr std::size_t checksum_bytes = 4;

struct Progress {
    std::vector<Row> rows;
    std::vector<Finding> findings;

    static void fields(auto& self, auto&& visit) {
        visit("rows", self.rows);
        visit("findings", self.findings);
    }
};

template <class Rows = std::vector<BurnRow>, class Samples = std::vector<TelemetrySample>>
struct BurnProgress {
    Rows rows;
    Samples telemetry;

    static void fields(auto& self, auto&& visit) {
        visit("rows", self.rows);
        visit("telemetry", self.telemetry);
    }
};

std::string little_endian(std::uint64_t number, std::size_t width) {
    std::string bytes;
    for (std::size_t i = 0; i < width; ++i) bytes += static_cast<char>(number >> (8 * i));
    return bytes;
}

std::uint64_t take_number(std::string_view& bytes, std::size_t width) {
    std::uint64_t number = 0;
    for (std::size_t i = 0; i < width; ++i) number |= std::uint64_t{static_cast<unsigned char>(bytes[i])} << (8 * i);
    bytes.remove_prefix(width);
    return number;
}

std::string entry(Kind kind, std::string bytes) {
    bytes.insert(bytes.begin(), static_cast<char>(kind));
    bytes.insert(0, little_endian(bytes.size(), length_bytes) + little_endian(crc_of(bytes), checksum_bytes));
    return bytes;
}

// `encode` first builds a tree of the whole value, which takes gigabytes for the burn rows of a large job. These give
// CBOR that decodes to the same value, and build the tree of only one member or column at a time.

constexpr char cbor_open_map = '\xbf';
constexpr char cbor_close = '\xff';

template <class T>
void append_value(std::string& cbor, const T& value) {
    cbor += encode(value);
}

template <class T>
requires T::encodes_by_column void append_value(std::string& cbor, const std::vector<T>& records) {
    cbor += cbor_open_map;
    const T any{};
    int column = 0;
    T::fields(any, [&](const char* name, const auto& /*member*/) {
        nlohmann::json values = nlohmann::json::array();
        for (const T& record : records) {
            int nth = 0;
            T::fields(record, [&](const char* /*name*/, const auto& member) {
                if (nth++ == column) values.push_back(member);
            });
        }
        cbor += encode(name);
        nlohmann::json::to_cbor(values, cbor);
        ++column;
    });
    cbor += cbor_close;
}

template <class T>
std::string encode_by_member(const T& value) {
    std::string cbor(1, cbor_open_map);
    T::fields(value, [&](const char* name, const auto& member) {
        cbor += encode(name);
        append_value(cbor, member);
    });
    cbor += cbor_close;
    return cbor;
}

/// Empty at the end of the log, and at a torn entry.
std::string_view take_body(std::string_view& log) {
    if (log.size() < length_bytes + checksum_bytes) return {};
    const std::uint64_t length = take_number(log, length_bytes);
    const std::uint64_t checksum = take_number(log, checksum_bytes);
    const std::string_view body = log.substr(0, length);
    log.remove_prefix(body.size());
    return body.size() == length && crc_of(body) == checksum ? body : std::string_view();
}

bool apply(Kind kind, std::string_view cbor, LogContents& state) {
    state.handed_over = kind == Kind::handed_over;
    if (kind == Kind::start || kind == Kind::whole) {
        state.record = decode<RunRecord>(cbor);
        state.whole = kind == Kind::whole;
        return true;
    }
    if (kind == Kind::progress && state.record) {
        auto progress = decode<Progress>(cbor);
        for (auto& row : progress.rows) state.record->rows.push_back(std::move(row));
        for (auto& finding : progress.findings) state.record->findings.push_back(std::move(finding));
        return true;
    }
    if (kind == Kind::round && state.record) {
        for (auto& row : decode<std::vector<ExperimentRow>>(cbor)) state.record->experiments.push_back(std::move(row));
        return true;
    }
    if (kind == Kind::period && state.record) {
        for (auto& row : decode<std::vector<ReplayRow>>(cbor)) state.record->replay_rows.push_back(std::move(row));
        return true;
    }
    if (kind == Kind::tuning && state.record) {
        for (auto& row : decode<std::vector<TuningRow>>(cbor)) state.record->tuning_rows.push_back(std::move(row));
        return true;
    }
    if (kind == Kind::gpu_event && state.record) {
        merge_gpu_event(state.record->gpu_events, decode<GpuEvent>(cbor));
        return true;
    }
    if (kind == Kind::burn && state.record) {
        auto progress = decode<BurnProgress<>>(cbor);
        state.record->burn_rows = std::move(progress.rows);
        state.record->telemetry = std::move(progress.telemetry);
        return true;
    }
    return state.handed_over;
}

}  // namespace

std::string start_entry(const RunRecord& so_far) { return entry(Kind::start, encode(so_far)); }

std::string progress_entry(const std::vector<Row>& rows, const std::vector<Finding>& findings) {
    return entry(Kind::progress, encode(Progress{rows, findings}));
}

std::string round_entry(const std::vector<ExperimentRow>& round) { return entry(Kind::round, encode(round)); }

std::string period_entry(const std::vector<ReplayRow>& period) { return entry(Kind::period, encode(period)); }

std::string tuning_entry(const std::vector<TuningRow>& rows) { return entry(Kind::tuning, encode(rows)); }

std::string gpu_event_entry(const GpuEvent& event) { return entry(Kind::gpu_event, encode(event)); }

std::string burn_entry(const std::vector<BurnRow>& rows, const std::vector<TelemetrySample>& telemetry) {
    return entry(Kind::burn, encode_by_member(BurnProgress<decltype(rows), decltype(telemetry)>{rows, telemetry}));
}

std::string whole_entry(const RunRecord& whole) { return entry(Kind::whole, encode_by_member(whole)); }

std::string handover_entry() { return entry(Kind::handed_over, ""); }

LogContents decode_log(std::string_view log) {
    LogContents state;
    try {
        for (auto body = take_body(log); !body.empty() && state.understood; body = take_body(log)) {
            state.understood = apply(static_cast<Kind>(body.front()), body.substr(1), state);
        }
    } catch (const nlohmann::json::exception&) {
        state.understood = false;
    }
    // An earlier version may have written it.
    if (state.record) redact(*state.record);
    return state;
}

}  // namespace rollcall::store
