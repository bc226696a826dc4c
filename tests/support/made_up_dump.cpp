#include "support/made_up_dump.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <deque>
#include <map>
#include <nlohmann/json.hpp>
#include <string_view>
#include <unordered_map>
#include <vector>

namespace rollcall::testing {
namespace {

using job_logs::CallShape;
using job_logs::DumpEntry;
using job_logs::DumpGroup;
using job_logs::RankDump;

/// Uses the opcodes of torch::jit::Pickler, which memoizes every string, and a container only if it is shared.
class PickleWriter {
public:
    void key(std::string_view name) { text(name); }
    /// `value` must outlive the writer.
    void text(std::string_view value) {
        const auto [known, is_new] = memo_of_text_.try_emplace(value, 0);
        if (!is_new) return recall(known->second);
        put('X', value.size(), 4);
        bytes_ += value;
        known->second = memoize();
    }
    void number(std::int64_t value) {
        if (value >= 0 && value <= 0xff) return put('K', value, 1);
        if (value >= 0 && value <= 0xffff) return put('M', value, 2);
        if (value == static_cast<std::int32_t>(value)) return put('J', value, 4);
        bytes_ += '\x8a';
        put('\x08', value, 8);
    }
    void status(std::int64_t value) { number(value); }
    void time(std::int64_t value) { value < 0 ? put('N', 0, 0) : number(value); }
    void flag(bool value) { bytes_ += value ? '\x88' : '\x89'; }
    void pair(std::string_view first, std::string_view second) {
        text(first);
        text(second);
        bytes_ += '\x86';
    }
    void list(const auto& write_items) {
        bytes_ += "](";
        write_items();
        bytes_ += 'e';
    }
    void dict(const auto& write_items) {
        bytes_ += "}(";
        write_items();
        bytes_ += 'u';
    }
    void frames(int count) {
        key("frames");
        list([&] {
            for (int nth = 0; nth < count; ++nth) frame(nth);
        });
    }
    std::string finish() const { return bytes_ + '.'; }

private:
    void put(char opcode, std::uint64_t value, int size) {
        bytes_ += opcode;
        for (int nth = 0; nth < size; ++nth) bytes_ += static_cast<char>(value >> (8 * nth));
    }
    void recall(std::size_t index) { index <= 0xff ? put('h', index, 1) : put('j', index, 4); }
    std::size_t memoize() {
        memo_size_ <= 0xff ? put('q', memo_size_, 1) : put('r', memo_size_, 4);
        return memo_size_++;
    }
    void frame(int nth) {
        if (nth < std::ssize(memo_of_frame_)) return recall(memo_of_frame_[nth]);
        dict([&] {
            for (const char* word : {"name", "forward", "filename", "/job/train.py", "line"}) text(word);
            number(10 + nth);
        });
        memo_of_frame_.push_back(memoize());
    }

    std::string bytes_ = "\x80\x02";
    std::unordered_map<std::string_view, std::size_t> memo_of_text_;
    std::vector<std::size_t> memo_of_frame_;
    std::size_t memo_size_ = 0;
};

class JsonWriter {
public:
    void key(std::string_view name) {
        text(name);
        bytes_.back() = ':';
    }
    void text(std::string_view value) {
        const auto [known, is_new] = quoted_.try_emplace(value);
        if (is_new) known->second = nlohmann::json(value).dump();
        item(known->second);
    }
    void number(std::int64_t value) { item(std::to_string(value)); }
    void status(std::int64_t value) { item(fmt::format(R"("{}")", value)); }
    void time(std::int64_t value) { number(std::max<std::int64_t>(value, 0)); }
    void flag(bool value) { item(value ? "true" : "false"); }
    void pair(std::string_view first, std::string_view second) {
        list([&] {
            text(first);
            text(second);
        });
    }
    void list(const auto& write_items) { enclose('[', write_items, "]"); }
    void dict(const auto& write_items) { enclose('{', write_items, "}"); }
    void frames(int /*count*/) {}
    std::string finish() const { return bytes_.substr(0, bytes_.size() - 1); }

private:
    void item(std::string_view value) { bytes_.append(value) += ','; }
    void enclose(char open, const auto& write_items, std::string_view close) {
        bytes_ += open;
        write_items();
        if (bytes_.back() == ',') bytes_.pop_back();
        item(close);
    }

    std::string bytes_;
    std::unordered_map<std::string_view, std::string> quoted_;
};

template <typename Writer>
class DumpLayout {
public:
    DumpLayout(const RankDump& dump, int frames) : dump_(dump), frames_(frames) {}

    std::string write() {
        out_.dict([&] {
            text("version", "2.10");
            out_.key("pg_config");
            out_.dict([&] {
                for (const DumpGroup& group : dump_.groups) config(group);
            });
            text("comm_lib_version", "2.28.9");
            out_.key("pg_status");
            out_.dict([&] {
                for (std::size_t id = 0; id < dump_.groups.size(); ++id) status(id);
            });
            if (dump_.entries.empty() && std::is_same_v<Writer, JsonWriter>) return;
            out_.key("entries");
            out_.list([&] {
                for (const DumpEntry& each : dump_.entries) out_.dict([&] { entry(each); });
            });
        });
        return out_.finish();
    }

private:
    std::string_view kept(std::string value) { return texts_.emplace_back(std::move(value)); }
    void text(std::string_view key, std::string_view value) {
        out_.key(key);
        out_.text(value);
    }
    void number(std::string_view key, std::int64_t value) {
        out_.key(key);
        out_.number(value);
    }

    void config(const DumpGroup& group) {
        out_.key(group.name);
        out_.dict([&] {
            text("name", group.name);
            text("desc", group.description);
            text("ranks", kept(fmt::format("[{}]", fmt::join(group.ranks, ", "))));
        });
    }

    void status(std::size_t id) {
        const DumpGroup& group = dump_.groups[id];
        out_.key(kept(std::to_string(id)));
        out_.dict([&] {
            out_.key("last_enqueued_collective");
            out_.status(group.last_enqueued);
            out_.key("last_started_collective");
            out_.status(group.last_started);
            out_.key("last_completed_collective");
            out_.status(group.last_completed);
        });
    }

    std::string_view profiling_name(const DumpEntry& entry) {
        std::string& name = profiling_names_[{entry.group, entry.shape}];
        if (!name.empty()) return name;
        const CallShape& shape = dump_.shapes.at(entry.shape);
        name = shape.backend.empty() ? shape.name : shape.backend + ':' + shape.name;
        if (shape.peer < 0) return name;
        const std::vector<int>& ranks = dump_.groups.at(entry.group).ranks;
        const auto own = ranks.empty() ? std::max(dump_.rank, 0) : std::ranges::find(ranks, dump_.rank) - ranks.begin();
        return name += fmt::format(" {}{}{}", own, shape.name == "send" ? "->" : "<-", shape.peer);
    }

    void tensors(std::string_view sizes_key, std::string_view types_key, std::int64_t count, const std::string& type) {
        out_.key(sizes_key);
        out_.list([&] {
            if (count != 0 || !type.empty()) out_.list([&] { out_.number(count); });
        });
        out_.key(types_key);
        out_.list([&] {
            if (!type.empty()) out_.text(type);
        });
    }

    void entry(const DumpEntry& entry) {
        constexpr std::array states{"scheduled", "started", "completed"};
        const CallShape& shape = dump_.shapes.at(entry.shape);
        const DumpGroup& group = dump_.groups.at(entry.group);
        if (frames_ > 0) out_.frames(frames_);
        number("record_id", entry.record_id);
        number("pg_id", entry.group);
        out_.key("process_group");
        out_.pair(group.name, group.description);
        text("thread_name", "python3");
        text("thread_id", "140311677595968");
        number("collective_seq_id", entry.collective_seq_id);
        number("p2p_seq_id", entry.p2p_seq_id);
        number("op_id", entry.op_id);
        text("profiling_name", profiling_name(entry));
        number("time_created_ns", entry.created_ns);
        tensors("input_sizes", "input_dtypes", shape.input_count, shape.input_type);
        tensors("output_sizes", "output_dtypes", shape.output_count, shape.output_type);
        text("state", states.at(static_cast<std::size_t>(entry.state)));
        out_.key("time_discovered_started_ns");
        out_.time(entry.started_ns);
        out_.key("time_discovered_completed_ns");
        out_.time(entry.completed_ns);
        out_.key("retired");
        out_.flag(entry.is_retired);
        number("timeout_ms", entry.timeout_ms);
        out_.key("is_p2p");
        out_.flag(entry.is_p2p);
    }

    const RankDump& dump_;
    int frames_;
    std::deque<std::string> texts_;
    std::map<std::pair<std::uint32_t, std::uint32_t>, std::string> profiling_names_;
    Writer out_;
};

}  // namespace

std::string dump_as_pickle(const RankDump& dump, int frames) { return DumpLayout<PickleWriter>(dump, frames).write(); }

std::string dump_as_json(const RankDump& dump) { return DumpLayout<JsonWriter>(dump, 0).write(); }

}  // namespace rollcall::testing
