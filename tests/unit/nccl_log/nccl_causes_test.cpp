#include "nccl_log/nccl_causes.hpp"

#include <fmt/format.h>
#include <gmock/gmock.h>

#include <algorithm>
#include <tuple>

#include "nccl_log/nccl_summary_json.hpp"
#include "support/nccl_logs.hpp"

namespace rollcall {
namespace {

using ::testing::ElementsAre;
using ::testing::Field;
using ::testing::HasSubstr;
using testing::summary_of;

std::vector<const NcclCause*> every_cause() {
    std::vector<const NcclCause*> causes;
    for (const auto table : {application_causes(), nccl_causes()}) {
        for (const NcclCause& cause : table) causes.push_back(&cause);
    }
    return causes;
}

std::string warning_line(std::string_view location, std::string_view text) {
    return fmt::format("oak:7:9 [0] {} NCCL WARN {}\n", location, text);
}

std::string kind_of_warning(std::string_view location, std::string_view text) {
    return summary_of(warning_line(location, text)).errors.at(0).kind;
}

TEST(Causes, EachHasAdviceAndASource) {
    for (const NcclCause* cause : every_cause()) {
        EXPECT_THAT(std::string(cause->source), ::testing::MatchesRegex("https://[a-z.]+/[^ ]+")) << cause->name;
        EXPECT_TRUE(cause->advice.ends_with('.')) << cause->name;
        EXPECT_FALSE(cause->wordings[0].marker.empty()) << cause->name;
    }
    const auto json = nccl_json(summary_of(warning_line("a.cc:1", "Duplicate GPU detected")));
    EXPECT_THAT(json["errors"][0]["source"].get<std::string>(), HasSubstr("github.com"));
}

TEST(Causes, NoneIsHiddenByAnEarlierOne) {
    for (const NcclCause* cause : every_cause()) {
        for (const auto& [marker, detail, file] : cause->wordings) {
            if (marker.empty()) continue;
            const bool is_status = detail.starts_with('<');
            const std::string text =
                fmt::format("{} {}{}", marker, is_status ? "status=" : "", detail.substr(is_status ? 1 : 0));
            EXPECT_EQ(cause_of(text, file), cause) << text;
        }
    }
}

// The log's errors are folded by the name, so its rows must not differ in what is said or who is blamed.
TEST(Causes, RowsWithOneNameAgree) {
    std::map<std::string_view, const NcclCause*> first_with_name;
    for (const NcclCause* cause : every_cause()) {
        const NcclCause& first = *first_with_name.emplace(cause->name, cause).first->second;
        EXPECT_EQ(std::tie(first.advice, first.role, first.site), std::tie(cause->advice, cause->role, cause->site));
    }
}

TEST(Causes, OnlyAFaultInsideTheHostIsTheWritersOwn) {
    std::set<std::string_view> own;
    for (const NcclCause* cause : every_cause()) {
        if (cause->site == FaultSite::writer) own.insert(cause->name);
    }
    EXPECT_THAT(own, ElementsAre("driver-mismatch", "ecc", "gpu-lost", "ib-protection", "old-driver"));
    EXPECT_EQ(site_of("Cuda failure 220 'uncorrectable NVLink error detected during the execution'"),
              FaultSite::not_known);
    EXPECT_EQ(site_of("Call to ibv_modify_qp failed with 110 Connection timed out"), FaultSite::connection);
    EXPECT_EQ(site_of("NET/OFI Request 0x1 completed with error. RC: 20. Error: unknown error"), FaultSite::connection);
}

TEST(Causes, TheSourceFileTellsWhatAGeneralCudaErrorMeans) {
    EXPECT_EQ(kind_of_warning("transport/nvls.cc:244", "Cuda failure 1 'invalid argument'"), "nvls");
    EXPECT_EQ(kind_of_warning("transport/nvls.cc:244 (nvlsAllocateMem)", "Cuda failure 999 'unknown error'"), "nvls");
    EXPECT_EQ(kind_of_warning("transport/nvls.cc:244", "Cuda failure 2 'out of memory'"), "gpu-memory");
    EXPECT_EQ(kind_of_warning("enqueue.cc:12", "Cuda failure 1 'invalid argument'"), "cuda");
    EXPECT_EQ(kind_of_warning("include/alloc.h:251", "Cuda failure 800 'operation not permitted'"), "imex");
    EXPECT_EQ(summary_of("transport/nvls.cc:165 NCCL WARN Cuda failure 'invalid argument'\n").errors.at(0).kind,
              "nvls");
}

TEST(Causes, LibfabricsErrorsAreToldApart) {
    const auto kind = [](const char* text) { return kind_of_warning("f:1", std::string("NET/OFI ") + text); };
    EXPECT_EQ(kind("Request 0x1 completed with error. RC: 20. Error: unknown error."), "efa-security-group");
    EXPECT_EQ(kind("Request 0x1 (SEND) completed with error: err: 113, flags: 2"), "efa-security-group");
    EXPECT_EQ(kind("Request 0x1 completed with error. RC: 203. Error: 4"), "libfabric-completion");
    EXPECT_EQ(kind("aws-ofi-nccl initialization failed"), "libfabric");
    EXPECT_EQ(kind("Couldn't open AV. RC: -22"), "libfabric-call");
}

TEST(Causes, AnExceptionGetsNcclsAdviceOnlyIfItIsAboutNccl) {
    const auto kind = [](const char* text) {
        const NcclCause* const cause = cause_of_exception(text);
        return cause == nullptr ? "" : cause->name;
    };
    EXPECT_EQ(kind("torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB."), "tensor-memory");
    EXPECT_EQ(kind("RuntimeError: CUDA error: an illegal memory access was encountered"), "illegal-access");
    EXPECT_EQ(kind("RuntimeError: DataLoader worker (pid 12) is killed by signal: Bus error. It is possible that "
                   "dataloader's workers are out of shared memory."),
              "loader-shared-memory");
    EXPECT_EQ(kind("DistBackendError: [3] is setting up NCCL communicator and retrieving ncclUniqueId from [0], but "
                   "store->get('0') got error: Connection reset by peer"),
              "first-rank-late");
    EXPECT_EQ(kind("ncclSystemError: Connect to 10.0.0.2<1> failed : No route to host"), "unreachable");
    EXPECT_EQ(kind("urllib.error.URLError: [Errno 110] Connection timed out"), "");
}

TEST(Causes, TheRealErrorComesFirstInWhateverOrderTheyWereLogged) {
    std::vector<std::string> lines = {
        warning_line("p2p.cc:1", "NET/IB: ncclIbTest: Got CQE with error (devIndex=0)"),
        warning_line("init.cc:1", "Missing \"iommu=pt\" from kernel command line"),
        warning_line("a.cc:1", "something new"),
        warning_line("p2p.cc:2", "NET/IB: Got completion from peer 10.0.0.2<1> with status=12")};
    std::ranges::sort(lines);
    do {
        const NcclLogSummary summary = summary_of(lines[0] + lines[1] + lines[2] + lines[3]);
        EXPECT_THAT(summary.errors, ElementsAre(Field(&NcclError::kind, "ib-retries-exceeded"),
                                                Field(&NcclError::kind, "something new"),
                                                Field(&NcclError::kind, "ib-failed-request")));
        EXPECT_THAT(describe_errors(summary).at(1), HasSubstr("status=12"));
    } while (std::ranges::next_permutation(lines).found);
}

TEST(Causes, AHarmlessWarningIsShownButIsNoError) {
    const NcclLogSummary summary =
        summary_of(warning_line("a.cc:1", "NET/IB : Got async event : client reregistration"));
    EXPECT_THAT(describe_errors(summary),
                ElementsAre("", "The logs show no error.", "", HasSubstr("Not an error: NET/IB"),
                            HasSubstr("meaning: the subnet manager"), "  on oak (pid 7)"));
    EXPECT_TRUE(nccl_json(summary)["errors"].empty());
    EXPECT_EQ(nccl_json(summary)["harmless_warnings"].size(), 1);
}

TEST(QuotedErrors, AreListedWithWhatIsKnownOfTheirWriters) {
    NcclLog log;
    log.take_quoted_error("Failed to bind NVLink SHARP (NVLS) Multicast memory", {.rank = 3});
    log.take_quoted_error("Failed to bind NVLink SHARP (NVLS) Multicast memory", {.host = "elm"});
    log.take_quoted_error("socketFinalizeAccept: wrong magic 1 != 2", {.rank = 3});
    log.take_quoted_error(" ", {});
    EXPECT_THAT(describe_errors(log.summary()),
                ElementsAre("", HasSubstr("Error (2 like it)"), HasSubstr("Fabric Manager"), "  on rank 3 and elm"));
}

TEST(QuotedErrors, DoNotRepeatNcclsOwnWarning) {
    const std::string text = "Cuda failure 1 'invalid argument'";
    NcclLog log;
    log.take_quoted_error(text, {.host = "oak", .rank = 0});
    log.merge(testing::nccl_log_of(warning_line("transport/nvls.cc:1", text)));
    EXPECT_THAT(describe_errors(log.summary()),
                ElementsAre("", "Error: " + text, HasSubstr("Fabric Manager"), "  on oak (pid 7)"));
}

}  // namespace
}  // namespace rollcall
