#include "job_logs/report_json.hpp"

#include "job_logs/advice.hpp"

namespace rollcall::job_logs {
namespace {

using ReportJson = nlohmann::ordered_json;

ReportJson if_known(const std::string& text) { return text.empty() ? ReportJson() : ReportJson(text); }
ReportJson if_known(std::int64_t number) { return number < 0 ? ReportJson() : ReportJson(number); }

ReportJson call_json(const GroupCall& call) {
    return {{"group", if_known(call.group)},   {"description", if_known(call.description)},
            {"number", if_known(call.number)}, {"name", if_known(call.name)},
            {"count", if_known(call.count)},   {"type", if_known(call.type)},
            {"peer", if_known(call.peer)}};
}

ReportJson culprit_json(const Culprit& culprit) {
    return {{"rank", if_known(culprit.rank)},
            {"host", if_known(culprit.host)},
            {"reason", name_of(culprit.reason)},
            {"finding", culprit.finding},
            {"likely_cause", culprit.likely_cause},
            {"call", culprit.call ? call_json(*culprit.call) : ReportJson()},
            {"own_call", culprit.own_call ? call_json(*culprit.own_call) : ReportJson()}};
}

ReportJson gpu_error_json(const KernelGpuError& error, bool is_unrelated) {
    const ReportJson at_failure = is_unrelated || error.is_dated ? ReportJson(!is_unrelated) : ReportJson();
    return {{"host", if_known(error.host)}, {"bus_id", error.bus_id},       {"rank", if_known(error.rank)},
            {"code", error.code},           {"hardware", error.stops_work}, {"at_failure", at_failure}};
}

}  // namespace

nlohmann::ordered_json report_json(const JobReport& report) {
    const HangAnalysis& analysis = report.analysis;
    const Advice advice = advise(report);
    ReportJson culprits = ReportJson::array();
    for (const Culprit& culprit : analysis.culprits) culprits.push_back(culprit_json(culprit));
    ReportJson calls = ReportJson::array();
    for (const GroupCall& call : analysis.calls) calls.push_back(call_json(call));
    ReportJson gpu_errors = ReportJson::array();
    for (const KernelGpuError& error : report.gathered.evidence.gpu_errors)
        gpu_errors.push_back(gpu_error_json(error, false));
    for (const KernelGpuError& error : report.gathered.unrelated_gpu_errors)
        gpu_errors.push_back(gpu_error_json(error, true));
    ReportJson unreadable = ReportJson::array();
    for (const JobFile& file : report.files) {
        if (!file.problem.empty()) unreadable.push_back({{"file", file.path}, {"problem", file.problem}});
    }
    return {{"culprits", culprits},
            {"outcome", name_of(analysis.outcome)},
            {"finding", if_known(analysis.finding)},
            {"likely_cause", if_known(advice.likely_cause)},
            {"calls", calls},
            {"waiting_directly", analysis.waiting_directly},
            {"waiting_indirectly", analysis.waiting_indirectly},
            {"suspect_hosts", advice.hosts},
            {"check_command", if_known(check_command_for(advice.hosts))},
            {"dumps", analysis.dumps},
            {"ranks_without_dump", analysis.ranks_without_dump},
            {"gpu_errors", gpu_errors},
            {"unreadable_files", unreadable},
            {"notes", analysis.notes}};
}

}  // namespace rollcall::job_logs
