#include "login/matrix/acceptance.hpp"

#include <fmt/format.h>
#include <algorithm>
#include <cstdio>
#include <set>
#include "core/fold_findings.hpp"
#include "core/programs.hpp"
#include "core/text.hpp"
#include "login/launch/abandoned_runs.hpp"
#include "login/matrix/case_tuning.hpp"
#include "login/matrix/coverage.hpp"
#include "login/matrix/job_actions.hpp"
#include "login/matrix/nic_limits.hpp"
#include "login/matrix/resume.hpp"
#include "login/matrix/workspace.hpp"
#include "report/export/formats.hpp"
#include "store/default_file.hpp"
#include "system/atomic_file.hpp"
#include "system/console.hpp"

namespace rollcall::matrix {
namespace {

std::string default_out_dir(const Environment& environment) {
    const std::filesystem::path usual = "reports";
    std::error_code ignored;
    const std::string why = why_unwritable(std::filesystem::exists(usual, ignored) ? usual / ".rollcall-" : usual);
    const std::filesystem::path state = state_folder(environment);
    if (why.empty() || state.empty()) return usual;
    print_warning(fmt::format("cannot use the folder '{}': {}. The results go to {} instead.", usual.string(), why,
                              (state / usual).string()));
    return state / usual;
}

void apply_defaults(MatrixOptions& options, const Environment& environment) {
    if (options.config.empty()) options.config = value_of(environment, "CONFIG_FILE");
    if (options.config.empty()) throw UsageError("name the matrix's file with --config, or in CONFIG_FILE.");
    if (options.out_dir.empty()) options.out_dir = value_of(environment, "OUT_DIR");
    if (options.out_dir.empty()) options.out_dir = default_out_dir(environment);
    const std::string format = value_of(environment, "FORMAT");
    try {
        if (options.formats.empty()) add_formats(options.formats, format.empty() ? "md" : format);
    } catch (const UsageError& error) {
        throw UsageError(fmt::format("FORMAT: {}", error.what()));
    }
    const char* const conflicting = !options.policy.has_preflight    ? "--no-preflight"
                                    : options.policy.skips_bad_hosts ? "--skip-bad-hosts"
                                    : options.resumes                ? "--resume"
                                                                     : nullptr;
    if (options.is_preflight_only && conflicting != nullptr) {
        throw UsageError(fmt::format("--preflight-only cannot be combined with {}. Leave one out.", conflicting));
    }
}

/// The load test names the GPU at fault itself, and the search does not load the GPUs.
bool needs_fabric_search(const reports::Report& report) {
    const auto is_slow_or_hung = [](Verdict verdict) { return verdict == Verdict::slow || verdict == Verdict::hung; };
    std::set<std::string_view> tests;
    for (const reports::MatrixSummary& summary : report.matrices) {
        for (const reports::MatrixLine& line : summary.cases) {
            if (is_slow_or_hung(line.verdict)) tests.insert(line.test);
        }
    }
    const bool is_only_the_load = tests.size() == 1 && tests.contains(burn_diagnostic.name);
    return !report.matrices.empty() && is_slow_or_hung(report.verdict) && !is_only_the_load;
}

/// Returns the exit code, which is no better than INCOMPLETE's if a report could not be written.
int publish_reports(reports::Report report, int code, const MatrixOptions& options, const Workspace& workspace) {
    report.source = workspace.results().filename();
    std::vector<std::string> paths;
    for (const std::size_t format : options.formats) {
        const std::filesystem::path path = workspace.file(reports::report_formats()[format].suffixes[0]);
        try {
            AtomicFile draft(path);
            draft.write(reports::format_report(report, format));
            draft.publish();
            paths.push_back(path);
        } catch (const Failure& failure) {
            std::fprintf(stderr, "error: %s\n", one_line(failure.what()).c_str());
            code = std::max(code, exit_code(Verdict::incomplete));
            report.verdict = std::max(report.verdict, Verdict::incomplete);
        }
    }
    print_line(fmt::format("Verdict: {}", name_of(report.verdict)));
    for (const reports::MatrixSummary& summary : report.matrices) {
        for (const Finding& finding : fold_findings(summary.findings)) print_line("Finding: " + finding.text);
    }
    if (needs_fabric_search(report))
        print_line("Note: to find the GPU, NIC, host or link at fault, start `rollcall run fabric` on the same hosts.");
    print_line("Results: " + workspace.results().string());
    for (const std::string& path : paths) print_line("Report: " + path);
    return code;
}

int run_preflight_only(const MatrixOptions& options, const Matrix& matrix, const Cluster& cluster) {
    PlacedCase placed = place_preflight(matrix, cluster);
    if (options.is_dry) {
        print(job_commands(placed.cluster, options.launch, {}, placed.job));
        return 0;
    }
    const Survey survey = survey_hosts(cluster, options.launch, placed.job.test);
    const Workspace workspace = Workspace::create(options.out_dir, matrix.name, ".preflight");
    placed.job.results = workspace.results();
    const JobOutcome outcome = run_job(placed.cluster, options.launch, survey, placed.job);
    if (outcome.record.run.run_id.empty()) {
        workspace.discard();
        throw UsageError(outcome.problem);
    }
    if (survey_findings(cluster, survey).empty()) {
        for (const std::string& text : nic_warnings(matrix, cluster, survey, outcome.record)) print_warning(text);
    }
    return publish_reports(reports::make_report({&outcome.record, 1}), outcome.exit_code, options, workspace);
}

int run_dry(const MatrixOptions& options, const Matrix& matrix, const Cluster& cluster, const MatrixState* earlier) {
    const DryRun dry = dry_run(matrix, cluster, options.policy, earlier, [&](const PlacedCase& placed) {
        return job_commands(placed.cluster, settings_for(placed, options.launch), {}, placed.job);
    });
    print(dry.text);
    if (const std::string text = uncompared_groups_warning(matrix, cluster); !text.empty()) print_warning(text);
    return dry.can_all_start ? 0 : exit_code(Verdict::error);
}

}  // namespace

void add_formats(std::set<std::size_t>& formats, const std::string& list) {
    const std::vector<reports::Format> known = reports::report_formats();
    for (const std::string& name : split_text(list, ',')) {
        const auto found = std::ranges::find(known, to_lower(trim(name)), &reports::Format::name);
        if (found == known.end()) throw UsageError(fmt::format("'{}' is not md, json or html.", name));
        formats.insert(found - known.begin());
    }
}

int accept_cluster(MatrixOptions& options) {
    const Environment environment = current_environment();
    apply_defaults(options, environment);
    Forwarding forwarding = plan_forwarding(options.launch.forwarding, environment);
    for (const auto& [name, value] : options.launch.variables) forwarding.set[name] = value;
    const Matrix matrix = read_matrix(options.config, apply_forwarding(forwarding, environment));
    const Cluster cluster = find_cluster(options.hosts);
    if (options.is_preflight_only) return run_preflight_only(options, matrix, cluster);

    const MatrixPlan plan = plan_of(matrix, cluster, forwarding.set);
    auto earlier = options.resumes ? Workspace::latest(options.out_dir, matrix.name) : std::nullopt;
    if (options.resumes && !earlier)
        print_warning(fmt::format("{} holds no matrix named {} to resume, so a new one is started.", options.out_dir,
                                  matrix.name));
    std::optional<MatrixState> state;
    if (earlier) state = MatrixState::resume(earlier->results(), plan);
    if (options.is_dry) return run_dry(options, matrix, cluster, state ? &*state : nullptr);

    require_tuning_files(matrix);
    const bool is_fresh = !earlier;
    const Workspace workspace = is_fresh ? Workspace::create(options.out_dir, matrix.name) : std::move(*earlier);
    MatrixActions actions = job_actions(options.launch, {workspace.logs(), workspace.pending_runs()});
    actions.survey = [&](const Cluster& hosts, const std::string& test) {
        Survey survey = survey_hosts(hosts, options.launch, test);
        catch_stop_signals();
        return survey;
    };
    actions.fetch_abandoned = [&](const Cluster& hosts, const Survey& survey, const RunSaver& keep) {
        if (is_fresh) return;
        fetch_abandoned_runs({hosts, options.launch, find_caller(options.launch, survey)}, workspace.pending_runs(),
                             keep);
    };
    try {
        if (is_fresh) state = MatrixState::begin(workspace.results(), plan);
        print_line(fmt::format("{} the matrix {}: {} on {}. The results go to {}", is_fresh ? "Starting" : "Resuming",
                               matrix.name, count_of(matrix.cases.size(), "case"),
                               count_of(cluster.hosts.size(), "host"), workspace.results().string()));
        const int code = run_matrix(matrix, cluster, options.policy, actions, *state);
        return publish_reports(state->report(), code, options, workspace);
    } catch (const UsageError&) {
        // An empty workspace would hide an earlier, unfinished matrix from --resume.
        if (is_fresh) workspace.discard();
        throw;
    }
}

}  // namespace rollcall::matrix
