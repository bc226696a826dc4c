#include "importer/json_reader.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/algorithm_names.hpp"
#include "core/environment.hpp"
#include "core/text.hpp"
#include "core/utc_time.hpp"
#include "importer/json_events.hpp"
#include "importer/log_time.hpp"
#include "importer/scanner.hpp"

namespace rollcall {
namespace {

template <class Number>
bool assign_number(std::string_view text, Number& value) {
    // Some tools write every number as a float.
    const auto number = to_number<Number>(trim(text.substr(0, text.size() - (text.ends_with(".0") ? 2 : 0))));
    value = number.value_or(value);
    return number.has_value();
}

/// One `-J` document.
class JsonRun {
public:
    void take_value(std::string_view path, const std::string& text) {
        Scanner in(path);
        if (in.take("results/")) return take_result(in.rest(), text);
        if (in.take("config/devices/")) return take_device(in.rest(), text);
        if (in.take("config/")) return take_setting(in.rest(), text);
        take_other(path, text);
    }

    void end_object(std::string_view path) {
        if (path == "results") end_result();
        if (path == "config/devices") end_device();
    }

    bool is_a_run() const { return logged_.has_settings || !logged_.record.rows.empty(); }

    LoggedRun finish(std::uint64_t first_line) {
        RunRecord& record = logged_.record;
        logged_.first_line = first_line;
        record.run.method.threads = threads_;
        logged_.ranks_per_process = threads_ * gpus_;
        add_unlisted_ranks();
        if (!record.ranks.empty() && record.ranks.front().device < 0) record.run.backend = "mpi";
        if (!words_.empty()) record.run.program = words_.front();
        record.run.command = shell_line(words_);
        // Rollcall's document is valid JSON while it runs, so only the end time shows that the run ended.
        logged_.has_footer = has_bounds_ && has_end_;
        logged_.footer_failed &= logged_.has_footer;
        logged_.average_failed &= logged_.has_footer && !logged_.footer_failed;
        // nccl-tests puts NCCL's last warning here even when all went well.
        const Verdict kind = logged_.footer_failed ? Verdict::error : Verdict::slow;
        for (const std::string& error : errors_) {
            if (logged_.footer_failed || logged_.average_failed) {
                record.findings.push_back({kind, -1, "", error});
            } else {
                logged_.add_fact({"", Fact::note_key, "the log reports: " + error});
            }
        }
        return std::move(logged_);
    }

private:
    struct PlacementFigures {
        Row row;
        int figures = 0;
        bool is_damaged = false;
    };

    void take_other(std::string_view path, const std::string& text) {
        constexpr std::size_t max_texts = 1000;
        Run& run = logged_.record.run;
        if (path == "start_time") run.started = format_utc(read_log_time(text));
        if (path == "end_time") run.finished = format_utc(read_log_time(text));
        has_end_ |= path == "end_time";
        if (path == "args" && words_.size() < max_texts) words_.push_back(text);
        if (path == "errors" && !text.empty() && errors_.size() < max_texts) errors_.emplace_back(trim(text));
        if (const std::size_t equals = text.find('='); path == "env" && equals != std::string::npos) {
            for (const auto& [name, value] : shareable_variables({{text.substr(0, equals), text.substr(equals + 1)}})) {
                logged_.add_fact({"", name, value});
            }
        }
        if (int code = 0; path == "nccl_version" && assign_number(text, code) && code > 0) {
            logged_.add_fact({"", "nccl_version", nccl_version_of(code)});
        }
        if (path == "calls") assign_number(text, run.calls.made);
        if (path == "verified_calls") assign_number(text, run.calls.verified);
        if (path == "out_of_bounds/count") logged_.footer_counts_wrong = to_number<double>(text) != 0;
        if (path == "out_of_bounds/okay") {
            has_bounds_ = true;
            logged_.footer_failed = text != "true";
        }
        if (path == "average_bus_bandwidth/okay") logged_.average_failed = text == "false";

        if (path == "average_bus_bandwidth/bandwidth") logged_.add_fact({"", import_key::average_busbw, text});
    }

    void take_setting(std::string_view key, const std::string& text) {
        Run& run = logged_.record.run;
        if (key == "nthreads") assign_number(text, threads_);
        if (key == "ngpus") assign_number(text, gpus_);
        if (key == "minimum_bytes") logged_.has_settings = assign_number(text, run.min_bytes);
        if (key == "maximum_bytes") assign_number(text, run.max_bytes);
        if (key == "step_factor") assign_number(text, run.step_factor);
        if (key == "step_bytes") assign_number(text, run.step_bytes);
        if (key == "warmup_iters") assign_number(text, run.warmups);
        if (key == "iterations") assign_number(text, run.iterations);
        if (key == "aggregated_iterations") assign_number(text, run.method.aggregated);
        if (key == "validation") assign_number(text, run.checks);
        if (key == "graph") assign_number(text, run.method.graph_launches);
        if (key == "blocking_collectives" && text == "true") run.method.blocking = Method::wait_and_barrier;
        if (key == "parallel_init") run.method.parallel_init = text == "true";
    }

    void take_device(std::string_view key, const std::string& text) {
        if (key == "rank") assign_number(text, rank_.rank);
        if (key == "group") assign_number(text, rank_.group);
        if (key == "pid") assign_number(text, rank_.pid);
        if (key == "hostname") rank_.host = text;
        if (key == "device") assign_number(text, rank_.device);
        if (key == "device_hex") rank_.pci = text;
        if (key == "device_info") rank_.model = text;
    }

    void end_device() {
        if (rank_.device < 0) rank_.pci.clear();
        if (rank_.rank >= logged_.rank_count() && rank_.rank < max_logged_ranks) logged_.record.ranks.push_back(rank_);
        rank_ = {};
    }

    /// nccl-tests lists only the first GPU of each process.
    void add_unlisted_ranks() {
        constexpr int max_gpus = 128;
        const int each = logged_.ranks_per_process;
        std::vector<Rank>& ranks = logged_.record.ranks;
        const auto is_first = [&](const Rank& rank) {
            return rank.rank % each == 0 && rank.device >= 0 && rank.device < max_gpus;
        };
        if (each < 2 || each > max_gpus || !std::ranges::all_of(ranks, is_first)) return;
        for (Rank rank : std::exchange(ranks, {})) {
            for (int nth = 0; nth < each; ++nth, ++rank.rank, ++rank.device, rank.pci.clear()) ranks.push_back(rank);
        }
    }

    void take_result(std::string_view key, const std::string& text) {
        Scanner in(key);
        if (in.take("out_of_place/")) return take_figure(in.rest(), text, placements_[0]);
        if (in.take("in_place/")) return take_figure(in.rest(), text, placements_[1]);
        if (key == "size") has_size_ = assign_number(text, common_.bytes);
        if (key == "count") assign_number(text, common_.count);
        if (key == "type") common_.dtype = known_type_name(text).value_or(text);
        if (key == "redop") common_.op = text;
        if (key == "root") assign_number(text, common_.root);
    }

    void take_figure(std::string_view key, const std::string& text, PlacementFigures& placement) {
        Row& row = placement.row;
        const auto number = to_number<double>(text);
        if (key == "nwrong" && !text.empty()) row.wrong = wrong_count_of(number.value_or(1));
        if (key == "algo") row.choice.algo = algorithm_name(text);
        if (key == "proto") row.choice.proto = protocol_name(text);
        if (key == "channels" && assign_number(text, row.choice.channels))
            row.choice.channels = std::max(row.choice.channels, 0);
        if (key == "cpu_time") logged_.record.run.method.shows_cpu_time = true;
        for (const auto& [name, member] : {std::pair{"time", &Row::time_us},
                                           {"cpu_time", &Row::cpu_time_us},
                                           {"alg_bw", &Row::algbw},
                                           {"bus_bw", &Row::busbw}}) {
            if (key != name) continue;
            ++placement.figures;
            placement.is_damaged |= !number || *number < 0 || (key.ends_with("time") && !std::isfinite(*number));
            row.*member = number && std::isfinite(*number) ? *number : 0;
        }
    }

    void end_result() {
        const auto is_bad = [](const PlacementFigures& each) { return each.is_damaged || each.figures % 3 != 0; };
        const bool is_valid = has_size_ && !common_.dtype.empty() && std::ranges::none_of(placements_, is_bad) &&
                              placements_[0].figures + placements_[1].figures > 0;
        if (!is_valid) ++logged_.damaged_rows;
        for (PlacementFigures& placement : placements_) {
            Row& row = placement.row;
            std::tie(row.bytes, row.count, row.dtype, row.op, row.root) =
                std::tie(common_.bytes, common_.count, common_.dtype, common_.op, common_.root);
            row.in_place = &placement == &placements_[1];
            if (is_valid && placement.figures > 0) logged_.record.rows.push_back(row);
            placement = {};
        }
        common_ = {};
        has_size_ = false;
    }

    LoggedRun logged_;
    std::uint8_t threads_ = 1;
    std::uint8_t gpus_ = 0;
    std::vector<std::string> words_;
    std::vector<std::string> errors_;
    bool has_bounds_ = false;
    bool has_end_ = false;
    Rank rank_;
    Row common_;
    bool has_size_ = false;
    PlacementFigures placements_[2];
};

}  // namespace

void JsonReader::read(std::streambuf& text, std::uint64_t other_lines) {
    for (bool is_whole = true; is_whole && text.sgetc() == '{';) {
        const std::uint64_t before = lines_;
        JsonRun run;
        is_whole =
            read_json_document(text,
                               {[&](const std::string& path, const std::string& value) { run.take_value(path, value); },
                                [&](const std::string& path) { run.end_object(path); }},
                               lines_);
        if (run.is_a_run()) {
            runs_.push_back(run.finish(other_lines + before + 1));
        } else if (is_whole || lines_ > before) {
            unused_.add_unknown(other_lines + before + 1, lines_ - before + (is_whole ? 1 : 0));
        }
    }
}

}  // namespace rollcall
