#include "fuzz.hpp"
#include "job_logs/culprits/culprits.hpp"
#include "job_logs/messages/message_reader.hpp"
#include "job_logs/report_json.hpp"
#include "job_logs/report_text.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    using namespace rollcall;
    using namespace rollcall::job_logs;
    auto bytes = fuzz::stream_of(data, size);
    NcclLog log;
    MessageReader reader("node01.log");
    for (std::string line; std::getline(bytes, line);) {
        log.take(line);
        reader.take(line);
    }
    JobReport report{.nccl = log.summary(), .messages = reader.finish()};
    report.gathered = gather_evidence(report.messages, RankPlaces(report.messages, report.nccl, 0), std::nullopt);
    for (const auto& [rank, host] : report.gathered.evidence.hosts) fuzz::require(rank >= 0 && !host.empty());

    report.analysis = HangAnalyser().analyse(report.gathered.evidence);
    fuzz::require(describe_answer(report).size() + describe_evidence(report).size() < 100);
    fuzz::require(report_json(report)["culprits"].size() == report.analysis.culprits.size());
    return 0;
}
