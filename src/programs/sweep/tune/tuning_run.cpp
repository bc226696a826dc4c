#include "programs/sweep/tune/tuning_run.hpp"

#include <dlfcn.h>
#include <fmt/format.h>

#include <algorithm>

#include "control/exchange.hpp"
#include "core/algorithm_names.hpp"
#include "core/diagnosis.hpp"
#include "core/errors.hpp"
#include "core/text.hpp"
#include "measure/retiming.hpp"
#include "ranks/nccl_settings.hpp"
#include "tuning/stored_run.hpp"
#include "vendors/tuner.hpp"

namespace rollcall {
namespace {

constexpr const char* plugin_name = "libnccl-tuner-rollcall.so";

/// The plugin is installed beside the library that holds this code.
std::string plugin_path() {
    Dl_info library{};
    if (dladdr(plugin_name, &library) == 0) return plugin_name;
    std::error_code absent;
    const auto path = canonical(std::filesystem::path(library.dli_fname).replace_filename(plugin_name), absent);
    return absent ? plugin_name : path.string();
}

std::vector<AlgorithmChoice> combinations_in(std::uint32_t allowed) {
    std::vector<AlgorithmChoice> combinations;
    for (int algorithm = 0; algorithm < TunerOffer::algorithms; ++algorithm) {
        for (int protocol = 0; protocol < TunerOffer::protocols; ++protocol) {
            if ((allowed & TunerOffer::bit(algorithm, protocol)) != 0)
                combinations.push_back(make_choice(tuning_algorithms[algorithm], tuning_protocols[protocol], 0));
        }
    }
    return combinations;
}

/// In fp8, a ring of more than 8 ranks loses precision, so NCCL uses it only if it allows nothing else.
void remove_imprecise(std::vector<AlgorithmChoice>& allowed, DataType type, std::size_t ranks) {
    const auto is_ring = [](const AlgorithmChoice& choice) { return choice.algo == "Ring"; };
    if (is_fp8(type) && ranks > 8 && !std::ranges::all_of(allowed, is_ring)) std::erase_if(allowed, is_ring);
}

/// NCCL cuts a tuner's number of channels to those that exist, except when the network does the reduction.
bool may_exceed_channels(const AlgorithmChoice& candidate, int nodes) {
    return candidate.channels > 0 && (candidate.algo.starts_with("CollNet") || (candidate.algo == "NVLS" && nodes > 1));
}

std::string with_candidate(const AlgorithmChoice& candidate) {
    return "with " + (candidate.is_known() ? describe(candidate) : "NCCL's default");
}

Finding not_tuned(std::string text, std::string next_step) {
    return {.kind = Verdict::incomplete,
            .text = std::move(text),
            .diagnosis = setup_problem("no tuning file was written", std::move(next_step))};
}

}  // namespace

/// One measurement, as process 0 sends it. A step of no calls ends the search.
struct TuningRun::Step {
    std::uint64_t bytes = 0;
    AlgorithmChoice candidate;
    std::int32_t calls = 0;
    std::int64_t cycle = 0;  ///< gives each step its own data

    static void fields(auto& self, auto&& visit) {
        visit("bytes", self.bytes);
        visit("candidate", self.candidate);
        visit("calls", self.calls);
        visit("cycle", self.cycle);
    }
};

TuningRun::TuningRun(RunContext& context, const Collective& collective, TuneOptions options)
    : context_(context),
      collective_(collective),
      collective_number_(tuning_number(tuning_collectives, collective.name)),
      options_(std::move(options)) {}

void TuningRun::check_arguments() const {
    if (collective_number_ < 0) {
        throw UsageError(fmt::format(
            "--tune cannot tune {}: it is made of sends and receives, for which NCCL has no choice of algorithm. Tune "
            "allreduce, allgather, reducescatter, broadcast or reduce.",
            collective_.name));
    }
    if (const std::string problem = why_not_updatable(options_.file); !problem.empty()) {
        throw UsageError(fmt::format("--tune cannot update '{}': {}. Correct that, or name another file.",
                                     options_.file.string(), problem));
    }
}

void TuningRun::install() {
    if (context_.rank_map.backend != BackendKind::nccl)
        throw UsageError("--tune works only on GPUs, and this run is on the mpi back end. Leave it out.");
    if (context_.ranks().size() < 2)
        throw UsageError("--tune needs at least two ranks. Run it on as many as the job that you want to tune.");

    context_.progress.enter("looking for NCCL's tuner");
    Environment settings = all_nccl_settings(current_environment());
    const bool ignores_site_tuner = to_lower(value_of(settings, "NCCL_TUNER_PLUGIN")) == "none";
    if (ignores_site_tuner) settings.erase("NCCL_TUNER_PLUGIN");
    const std::string site_tuner = find_site_tuner(settings);
    std::string problem = why_nccl_is_untunable(value_of(context_.own_process.settings, "nccl_version"), settings);
    if (problem.empty() && !site_tuner.empty() && !ignores_site_tuner) {
        problem = fmt::format(
            "NCCL already has a tuner, and --tune would have to take its place. To tune against NCCL's own choices, "
            "set "
            "NCCL_TUNER_PLUGIN=none for this run. The tuner is {}.",
            site_tuner);
    }
    if (!problem.empty()) problem = fmt::format("{}: {}", context_.own_process.host, problem);
    for (const std::string& other : gather(context_.control, problem)) {
        if (problem.empty()) problem = other;
    }
    problem = broadcast(context_.control, problem);
    if (!problem.empty()) throw UsageError(problem);
    install_tuner();

    std::set<std::string> displaced;
    for (const std::string& path : gather(context_.control, site_tuner)) {
        if (!path.empty()) displaced.insert(path);
    }
    for (const std::string& path : displaced) {
        context_.recorder.add(
            {fmt::format("the gains are over NCCL's own choices, and not over those of the tuner {}. Rollcall's "
                         "plugin takes that tuner's place in every call of a job, so compare a run with each of them.",
                         path)},
            {});
    }
    if (context_.shares_a_gpu(context_.ranks()))
        context_.recorder.add({"ranks share a GPU, so the tuning says nothing about a job whose ranks do not."}, {});
}

void TuningRun::run(RowRunner& row_runner, const Plan& plan, std::span<const std::uint64_t> sizes) {
    row_runner_ = &row_runner;
    plan_ = &plan;
    collect_offers(sizes);
    ControlPlane& control = context_.control;
    std::vector<TuningRow> rows;
    if (control.is_process_0()) {
        const tuning::SearchSettings settings{options_.tolerance_percent, context_.options.measure.iterations};
        if (!sizes_.empty()) rows = run_search(sizes_, settings, [&](const auto& request) { return measure(request); });
        broadcast(control, Step{});
    } else {
        for (Step step = broadcast(control, Step{}); step.calls > 0; step = broadcast(control, Step{})) take(step);
    }
    force_choice(std::nullopt);

    context_.progress.enter("writing the tuning file", Recorder::extra_store_timeout_s);
    rows = broadcast(control, rows);
    context_.recorder.edit([&](RunRecord& record) { record.tuning_rows = rows; });
    if (!sizes_.empty()) write_file();
    context_.share_record();
}

void TuningRun::collect_offers(std::span<const std::uint64_t> sizes) {
    context_.progress.enter("collecting the algorithms that NCCL allows");
    const auto call_bytes = [&](std::uint64_t size) {
        return bytes_of(plan_->call({plan_->types_and_ops.front(), plan_->roots.front(), size}, false));
    };
    std::vector<TunerOffer> own;
    for (const std::uint64_t size : sizes) own.push_back(tuner_offer(collective_number_, call_bytes(size)));
    const std::vector<std::vector<TunerOffer>> by_process = gather(context_.control, own);
    if (!context_.control.is_process_0()) return;
    if (context_.recorder.verdict_so_far() >= Verdict::error) {
        context_.recorder.add({"nothing was tuned, because NCCL's default already failed."}, {});
        return;
    }

    const std::vector<Row> rows = context_.recorder.record().rows;
    for (std::size_t index = 0; index < sizes.size(); ++index) {
        const std::uint64_t bytes = call_bytes(sizes[index]);
        if (bytes == 0) continue;
        std::uint32_t allowed = own[index].allowed;
        for (const std::vector<TunerOffer>& offers : by_process) {
            allowed &= offers[index].allowed;
            is_registered_ = is_registered_ && offers[index].is_registered;
        }
        if (allowed == 0) {
            sizes_.clear();
            break;
        }
        const auto row = std::ranges::find(rows, bytes, &Row::bytes);
        sizes_.push_back({bytes, row == rows.end() ? AlgorithmChoice{} : row->choice, combinations_in(allowed)});
        remove_imprecise(sizes_.back().allowed, plan_->types_and_ops.front().type, context_.ranks().size());
        asked_sizes_.push_back(sizes[index]);
        nodes_ = own[index].nodes;
    }
    if (!sizes_.empty()) return;
    context_.recorder.add({},
                          {not_tuned("nothing was tuned, because NCCL did not ask the tuner about every size on every "
                                     "rank. Check that the sizes hold at least one element, and run the test with "
                                     "NCCL_DEBUG=INFO to see which tuner NCCL loads.",
                                     "check which tuner NCCL loads")});
}

tuning::SearchSample TuningRun::measure(const tuning::SearchRequest& request) {
    if (may_exceed_channels(request.candidate, nodes_)) return {.is_refused = true};
    const Step step{asked_sizes_[request.size], request.candidate, request.calls, plan_->method.cycles + steps_++};
    broadcast(context_.control, step);
    const Measurement measurement = take(step).value_or(Measurement{});
    record(request, measurement);
    const Row& row = measurement.row;
    return {.time_us = row.time_us, .busbw = row.busbw, .ran = row.choice, .wrong = row.wrong};
}

std::optional<Measurement> TuningRun::take(const Step& step) {
    const Point point{plan_->types_and_ops.front(), plan_->roots.front(), step.bytes, step.cycle};
    std::optional<ForcedChoice> forced;
    if (step.candidate.is_known()) {
        forced = {collective_number_, bytes_of(plan_->call(point, false)),
                  tuning_number(tuning_algorithms, step.candidate.algo),
                  tuning_number(tuning_protocols, step.candidate.proto), step.candidate.channels};
    }
    force_choice(forced);
    row_runner_->shorten_rows(step.calls, with_candidate(step.candidate));
    return row_runner_->measure(point, plan_->in_place.front());
}

void TuningRun::record(const tuning::SearchRequest& request, const Measurement& measurement) {
    const Row& row = measurement.row;
    const AlgorithmChoice& candidate = request.candidate;
    Recorder& recorder = context_.recorder;
    recorder.edit([&](RunRecord& record) { record.run.calls += row.calls; });
    if (measurement.includes_suspension && std::exchange(are_times_valid_, false))
        recorder.add({}, {suspended_too_often(describe(row))});
    if (row.wrong > 0) {
        is_default_correct_ = is_default_correct_ && candidate.is_known();
        recorder.add({}, judge_mismatches(row, measurement.mismatches, context_.ranks(),
                                          {collective_.reduces, collective_.shares_output, row_runner_->order(),
                                           context_.repeat_command(), row.in_place, with_candidate(candidate)}));
    }

    // A run that ends early keeps each candidate's first measurement. Otherwise the search's rows replace these.
    const bool is_first = logged_.emplace(request.size, candidate).second;
    if (!is_first && row.wrong == 0) return;
    const char* const outcome = candidate.is_known() ? TuningRow::measured : TuningRow::by_default;
    recorder.add_tuning(
        {{.bytes = row.bytes,
          .choice = row.choice.is_known() ? row.choice : AlgorithmChoice{candidate.algo, candidate.proto},
          .requested_channels = candidate.channels,
          .outcome = row.wrong > 0 ? TuningRow::corrupt : outcome,
          .samples = 1,
          .time_us = row.time_us,
          .busbw = row.busbw,
          .wrong = row.wrong}});
}

void TuningRun::write_file() {
    Recorder& recorder = context_.recorder;
    if (!are_times_valid_ || !is_default_correct_) {
        recorder.add({"the tuning file was not changed, because the measurements cannot be trusted."}, {});
        return;
    }
    recorder.add_facts({{"", tuning_nodes_key, std::to_string(nodes_)},
                        {"", tuning_registered_key, is_registered_ ? "1" : "0"},
                        {"", tuning_tolerance_key, fmt::to_string(options_.tolerance_percent)}});
    try {
        const std::optional<TunedCase> tuned = tuned_case_of(recorder.record());
        if (!tuned) return;
        recorder.add(update_tuning_file(options_.file, *tuned), {});
        recorder.add_facts({{"", tuning_written_key, absolute(options_.file).lexically_normal().string()},
                            {"", tuning_plugin_key, plugin_path()}});
    } catch (const Failure& failure) {
        recorder.add({}, {not_tuned(failure.what(), "check the tuning file")});
    }
}

}  // namespace rollcall
