#include <gmock/gmock.h>

#include "core/bytes.hpp"
#include "core/data_type.hpp"
#include "core/environment.hpp"
#include "core/errors.hpp"
#include "core/records.hpp"
#include "core/reduce_op.hpp"
#include "core/text.hpp"

namespace rollcall {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Key;
using ::testing::ThrowsMessage;

TEST(Sizes, EveryUnitIsAPowerOf1024) {
    const std::pair<const char*, std::uint64_t> cases[] = {{"0", 0},
                                                           {"4096B", 4096},
                                                           {"64k", 65536},
                                                           {"1.5M", 1572864},
                                                           {"16g", 16 * GiB},
                                                           {"16GB", 16 * GiB},
                                                           {"16GiB", 16 * GiB},
                                                           {"16 GiB", 16 * GiB},
                                                           {"2T", 2048 * GiB},
                                                           {"1e3", 1000},
                                                           {".5K", 512},
                                                           {" 8\r", 8},
                                                           {"0.1K", 102},
                                                           {"2147483649", 2147483649},
                                                           {"9007199254740993", 9007199254740993}};
    for (const auto& [text, bytes] : cases) EXPECT_EQ(parse_bytes(text), bytes) << text;
}

TEST(Sizes, AnErrorNamesTheCause) {
    const std::pair<const char*, const char*> cases[] = {{"", "not a size"},
                                                         {"M", "not a size"},
                                                         {"1X", "not a size"},
                                                         {"1,5M", "not a size"},
                                                         {"1MM", "not a size"},
                                                         {"nan", "not a size"},
                                                         {"0x10", "not a size"},
                                                         {"-1", "negative"},
                                                         {"-0.5G", "negative"},
                                                         {"inf", "too large"},
                                                         {"1e5000", "too large"},
                                                         {"99999999999G", "too large"},
                                                         {"18446744073709551616", "too large"},
                                                         {"1.5", "whole number"}};
    for (const auto& [text, cause] : cases) {
        EXPECT_THAT([text = text] { parse_bytes(text); }, ThrowsMessage<UsageError>(HasSubstr(cause))) << text;
    }
}

TEST(Sizes, PrintInTheLargestUnit) {
    EXPECT_EQ(format_bytes(0), "0 B");
    EXPECT_EQ(format_bytes(1023), "1023 B");
    EXPECT_EQ(format_bytes(1536 * MiB), "1.5 GiB");
}

TEST(Types, TakeCommonSpellingsInAnyCase) {
    for (const DataType type : all_data_types) EXPECT_EQ(parse_data_type(name_of(type)), type);
    EXPECT_EQ(parse_data_type("FP16"), DataType::half);
    EXPECT_EQ(parse_data_type("bf16"), DataType::bfloat16);
    EXPECT_EQ(parse_data_type("Float32"), DataType::float32);
    EXPECT_EQ(parse_data_type("fp64"), DataType::float64);
    EXPECT_EQ(parse_data_type("FP8_E5M2"), DataType::f8e5m2);
    EXPECT_EQ(parse_reduce_op("MulSum"), ReduceOp::mulsum);
}

TEST(Types, AnUnknownOrAmbiguousNameIsRefused) {
    for (const char* text : {"", "int16", "fp8", "floa"}) EXPECT_THROW(parse_data_type(text), UsageError) << text;
    for (const char* text : {"", "none", "xor"}) EXPECT_THROW(parse_reduce_op(text), UsageError) << text;
}

TEST(Verdicts, TheMostSevereFindingDecidesTheExitCode) {
    EXPECT_EQ(exit_code(verdict_of({})), 0);
    std::vector<Finding> findings;
    std::vector<int> codes;
    for (const char* word : {"SLOW", "INCOMPLETE", "ERROR", "HUNG", "CORRUPT", "SLOW"}) {
        findings.push_back({parse_verdict(word).value()});
        codes.push_back(exit_code(verdict_of(findings)));
    }
    EXPECT_THAT(codes, ElementsAre(1, 3, 4, 5, 6, 6));
}

TEST(Environment, SharesOnlyListedVariablesWithoutSecrets) {
    const Environment environment{{"NCCL_DEBUG", "INFO"},
                                  {"SLURM_JOB_ID", "7"},
                                  {"UCX_TLS", "rc"},
                                  {"HOME", "/home/x"},
                                  {"AWS_SECRET_ACCESS_KEY", "s"},
                                  {"NCCL_API_TOKEN", "s"},
                                  {"FI_AUTH", "s"},
                                  {"NCCL_PROXY", "https://me:s@example.org"},
                                  {"CUDA_FLAGS", "password=s"},
                                  {"OMPI_MCA_orte_precondition_transports", "s"}};

    EXPECT_THAT(shareable_variables(environment), ElementsAre(Key("NCCL_DEBUG"), Key("SLURM_JOB_ID"), Key("UCX_TLS")));
}

TEST(Text, LongListsStayShort) {
    EXPECT_EQ(fold_ranges({9, 0, 1, 2, 3, 7, 10}), "0-3,7,9-10");
    EXPECT_EQ(list_of({"a", "b", "c"}), "a, b and c");
    EXPECT_EQ(list_of({"a", "b", "c", "d"}, 2), "a, b and 2 more");
}

TEST(Text, SplittingKeepsEmptyPieces) {
    EXPECT_EQ(split_text(",a,,bc,", ','), (std::vector<std::string>{"", "a", "", "bc", ""}));
    EXPECT_EQ(split_text("", ','), std::vector<std::string>{""});
}

TEST(Text, IsQuotedForAShellAndEscapedForATerminal) {
    EXPECT_EQ(shell_line({"a=b", "", "it's $(x)"}), R"(a=b '' 'it'\''s $(x)')");
    EXPECT_EQ(one_line("a\n\x1b[0m"), R"(a\x0a\x1b[0m)");
}

}  // namespace
}  // namespace rollcall
