#include "tuning/file.hpp"

#include <gmock/gmock.h>
#include <sys/stat.h>

#include <optional>
#include <random>
#include <thread>

#include "core/errors.hpp"
#include "support/scratch.hpp"

namespace rollcall {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;
using ::testing::StartsWith;

std::vector<TuningRule> rules_in(std::string_view text) {
    std::vector<TuningRule> rules;
    TuningParser parser(text);
    while (parser.next()) {
        if (parser.rule() != nullptr) rules.push_back(*parser.rule());
    }
    EXPECT_STREQ(parser.problem().text.data(), "");
    return rules;
}

std::optional<TuningRule> first_match(const std::vector<TuningRule>& rules, int ranks, std::uint64_t bytes) {
    for (const TuningRule& rule : rules) {
        if ((rule.ranks == ranks || rule.ranks == -1) && rule.min_bytes <= bytes && bytes <= rule.max_bytes)
            return rule;
    }
    return std::nullopt;
}

TunedCase allreduce_case(int ranks, std::uint64_t from, std::uint64_t to, std::vector<TunedRange> ranges = {}) {
    return {"all_reduce", 2, ranks, from, to, std::move(ranges)};
}

class TuningFile : public ::testing::Test {
protected:
    std::string problem_of(std::string_view text) const {
        const TuningText file(scratch.write("file", text).c_str());
        if (file.problem()) {
            EXPECT_EQ(file.text().size() + file.rule_count(), 0U);
        }
        return file.problem().text.data();
    }
    std::uint64_t digest_of(std::string_view text) const {
        return TuningText(scratch.write("file", text).c_str()).digest();
    }

    testing::Scratch scratch;
};

TEST_F(TuningFile, FieldsAreReadInTheOrderOfNcclsExample) {
    EXPECT_THAT(rules_in("allgather,1,20,pat,ll128,4,2,16,3,1\nreduce,0,-1,nvls_tree,simple,-1,-1,-1"),
                ElementsAre(TuningRule{2, 1, 20, 6, 1, 4, 2, 16, 3, 1}, TuningRule{1, 0, UINT64_MAX, 5, 2, -1}));
}

TEST_F(TuningFile, ACorruptCombinationNoLongerAppliesToItsLayoutAtAnySize) {
    const std::string kept = "allreduce,1000,2000,tree,ll,0,2,16,1,0\nallreduce,8,64,tree,simple,0,4,32,1,0\n";
    const auto path = scratch.write(
        "t.csv", kept + "allreduce,8,999,tree,simple,4,2,16,1,0\nallreduce,4096,-1,tree,simple,0,-1,-1\n");
    TunedCase tuned = allreduce_case(16, 32, 32);
    tuned.corrupt = {{"Tree", "Simple"}};
    EXPECT_THAT(update_tuning_file(path, tuned), ElementsAre(AllOf(HasSubstr("wrong data"), HasSubstr(": line 6."))));
    const TuningText file(path.c_str());
    EXPECT_EQ(rules_in(file.text()), rules_in(kept));
    EXPECT_THAT(std::string(file.text()), HasSubstr("# Gave wrong data on 2 nodes and 16 ranks: allreduce,4096,-1,"));
}

TEST_F(TuningFile, TheWayAFileWasSavedChangesNeitherItsLinesNorItsDigest) {
    const std::string clean = "allreduce,8,64,nvls_tree,simple,0,2,16\n";
    const char* const quoted = R"("# a, b",,
"allreduce","8","64","nvls_tree","simple","0","2","16")";
    for (const char* text : {"\xEF\xBB\xBF# a comment\r\n\r\nallreduce,8,64,nvls_tree,simple,0,2,16\r\n",
                             "# a comment\rAll_Reduce, 8, 64, NVLSTree, Simple, 0, 2, 16  # why, and when",
                             "collective;min_bytes\n;;;\nallreduce;8;64;nvls_tree;simple;0;2;16;;\n",
                             "allreduce\t8\t64\tnvls_tree\tsimple\t0\t2\t16\t-1\t-1\n", quoted}) {
        EXPECT_EQ(rules_in(text), rules_in(clean)) << text;
        EXPECT_EQ(digest_of(text), digest_of(clean)) << text;
    }
}

TEST_F(TuningFile, EveryFieldAndTheOrderOfLinesChangeTheDigest) {
    const std::string one = "allreduce,8,64,tree,ll,1,2,16,1,0\n";
    for (const char* other : {"reduce,8,64,tree,ll,1,2,16,1,0\n", "allreduce,9,64,tree,ll,1,2,16,1,0\n",
                              "allreduce,8,65,tree,ll,1,2,16,1,0\n", "allreduce,8,64,ring,ll,1,2,16,1,0\n",
                              "allreduce,8,64,tree,ll128,1,2,16,1,0\n", "allreduce,8,64,tree,ll,2,2,16,1,0\n",
                              "allreduce,8,64,tree,ll,1,4,16,1,0\n", "allreduce,8,64,tree,ll,1,2,8,1,0\n",
                              "allreduce,8,64,tree,ll,1,2,16,2,0\n", "allreduce,8,64,tree,ll,1,2,16,1,1\n"}) {
        EXPECT_NE(digest_of(one + other), digest_of(other + one)) << other;
    }
}

TEST_F(TuningFile, OneBadLineIsNamedAndLeavesNothingToApply) {
    for (const auto& [line, named] : std::vector<std::pair<std::string, std::string>>{
             {"My tuning", "1 field,"},
             {"collective,min,max,algo,proto,channels,ranks,nodes", "nRanks as column 7"},
             {"allreduce,0,8,tree,ll,0,2", "7 fields"},
             {"allreduce,0,8,tree,ll,0,2,2,1,0,5", "11 fields"},
             {"alltoall,0,8,tree,ll,0,2,2", "'alltoall' as its collective"},
             {"allreduce,1K,8,tree,ll,0,2,2", "'1K' as its min_bytes"},
             {"allreduce,,8,tree,ll,0,2,2", "'' as its min_bytes"},
             {"allreduce,0,1.07E+09,tree,ll,0,2,2", "'1.07E+09' as its max_bytes"},
             {"allreduce,0,99999999999999999999,tree,ll,0,2,2", "as its max_bytes"},
             {"allreduce,9,8,tree,ll,0,2,2", "at least its min_bytes"},
             {"allreduce,0,8,tre\x1b,ll,0,2,2", "'tre?' as its algorithm"},
             {"allreduce,0,8,tree,l,0,2,2", "'l' as its protocol"},
             {"allreduce,0,8,tree,ll,257,2,2", "'257' as its channels"},
             {"allreduce,0,8,tree,ll,0,0,2", "'0' as its nNodes"},
             {"allreduce,0,8,tree,ll,0,2,-2", "'-2' as its nRanks"},
             {"allreduce,0,8,tree,ll,0,2,2,1,2", "'2' as its regBuff"}}) {
        EXPECT_THAT(problem_of("allreduce,0,8,tree,ll,0,2,2\r\n" + line),
                    AllOf(StartsWith("line 2 "), HasSubstr(named)));
    }
}

TEST_F(TuningFile, WhatIsNotASmallTextFileIsRefusedAtOnce) {
    EXPECT_EQ(problem_of(std::string(max_tuning_file_bytes, '#')), "");
    EXPECT_THAT(problem_of(std::string(max_tuning_file_bytes + 1, '#')), HasSubstr("1 MiB"));
    EXPECT_THAT(problem_of({"\xFF\xFE#\0", 4}), HasSubstr("UTF-16"));
    ASSERT_EQ(mkfifo((scratch / "pipe").c_str(), 0600), 0);
    EXPECT_THAT(TuningText((scratch / "pipe").c_str()).problem().text.data(), HasSubstr("pipe"));
    EXPECT_THAT(TuningText(scratch.path().c_str()).problem().text.data(), HasSubstr("cannot be read"));
}

TEST_F(TuningFile, DamagedTextGivesAProblemOrLinesThatNcclCanIndex) {
    std::mt19937 random(1);
    constexpr std::string_view letters = "0123456789-,;\t\r\n#\" _lL\xEF";
    int accepted = 0;
    for (int trial = 0; trial < 5000; ++trial) {
        std::string text = "allreduce,100,2000,tree,ll128,16,2,16,1,0\n";
        for (auto edits = random() % 4; edits > 0; --edits)
            text.replace(random() % text.size(), random() % 3, 1, letters[random() % letters.size()]);
        for (TuningParser parser(text); parser.next();) {
            const TuningRule* rule = parser.rule();
            if (rule == nullptr) continue;
            ++accepted;
            EXPECT_TRUE(rule->collective == 4 && rule->algorithm == 0 && rule->protocol >= 0 && rule->protocol < 2 &&
                        rule->min_bytes <= rule->max_bytes && rule->channels >= -1 && rule->channels <= 256)
                << text;
        }
    }
    EXPECT_GT(accepted, 1000);
}

TEST_F(TuningFile, ANewFileWarnsOfNcclsExampleAndHoldsOnlyTheMeasuredCase) {
    TunedCase tuned = allreduce_case(16, 8, 999, {{64, 128, {"NVLSTree", "Simple", 0}}});
    tuned.comment = "one\ntwo" + std::string(300, 'x');
    const std::string text = merge_tuning("", tuned);

    EXPECT_THAT(text, AllOf(StartsWith("#"), HasSubstr("one channel where no line matches"), Not(HasSubstr("\ntwo")),
                            Not(HasSubstr(std::string(200, 'x'))),
                            ::testing::EndsWith("\nallreduce,64,128,nvls_tree,simple,0,2,16,1,0\n")));
    EXPECT_EQ(merge_tuning(text, tuned), text);
}

TEST_F(TuningFile, ALineOfARootedCollectiveDoesNotDependOnRegistration) {
    EXPECT_THAT(merge_tuning("", {"broadcast", 1, 8, 8, 8, {{8, 8, {"Ring", "LL", 2}}}}),
                ::testing::EndsWith("\nbroadcast,8,8,ring,ll,2,1,8,1,-1\n"));
}

TEST_F(TuningFile, EachSizeGetsItsLatestResultWhateverWasTunedBefore) {
    std::mt19937 random(2);
    const std::string own = "# mine\nREDUCE, 100, 200, ring, ll, 1, 2, 4  # why\n";
    for (int trial = 0; trial < 40; ++trial) {
        std::string text = own;
        std::array<std::array<int, 40>, 2> channels{};
        for (int step = 1; step <= 12; ++step) {
            const int layout = static_cast<int>(random() % 2);
            const std::uint64_t from = random() % 20;
            TunedCase tuned = allreduce_case(4 + layout, from, from + (random() % 20));
            for (std::uint64_t bytes = from; bytes <= tuned.max_bytes; ++bytes) channels[layout][bytes] = 0;
            if (const std::uint64_t first = from + (random() % 10); first <= tuned.max_bytes) {
                tuned.ranges = {{first, tuned.max_bytes, {"Tree", "LL", step}}};
                for (std::uint64_t bytes = first; bytes <= tuned.max_bytes; ++bytes) channels[layout][bytes] = step;
            }
            text = merge_tuning(text, tuned);
        }
        const std::vector<TuningRule> rules = rules_in(text);
        for (int layout = 0; layout < 2; ++layout) {
            for (std::uint64_t bytes = 0; bytes < 40; ++bytes)
                ASSERT_EQ(first_match(rules, 4 + layout, bytes).value_or(TuningRule{}).channels,
                          channels[layout][bytes])
                    << text;
        }
        EXPECT_THAT(text, HasSubstr(own));
    }
}

TEST_F(TuningFile, TheCommentOfAnEarlierRunShrinksWithItsLines) {
    const std::string text = merge_tuning(merge_tuning("", allreduce_case(4, 8, 99)),
                                          allreduce_case(4, 50, 200, {{50, 60, {"Tree", "LL", 0}}}));
    EXPECT_THAT(text,
                AllOf(HasSubstr("from 8 to 49 bytes: the default is best.\n"), HasSubstr("from 50 to 200 bytes.\n")));
}

TEST_F(TuningFile, WhatWasMeasuredGoesBeforeAMoreGeneralLineWhichStays) {
    const std::string own = "# mine\nallreduce,0,-1,ring,simple,3,-1,-1\n";
    const auto notes =
        update_tuning_file(scratch.write("file", own), allreduce_case(4, 8, 99, {{8, 9, {"Tree", "LL", 7}}}));

    EXPECT_THAT(scratch.read("file"), ::testing::EndsWith("allreduce,8,9,tree,ll,7,2,4,1,0\n" + own));
    EXPECT_THAT(notes, ElementsAre(HasSubstr("line 8")));
}

TEST_F(TuningFile, AnotherKindOfFileIsNeverOverwritten) {
    const auto path = scratch.write("file", "node01 slots=8\n");

    EXPECT_THAT(why_not_updatable(path), HasSubstr("line 1"));
    EXPECT_THROW(update_tuning_file(path, allreduce_case(4, 8, 9)), Failure);
    EXPECT_EQ(scratch.read("file"), "node01 slots=8\n");
    EXPECT_THAT(scratch.names(), ElementsAre("file"));
    EXPECT_THAT(why_not_updatable(scratch / "absent/file"), Not(IsEmpty()));
    EXPECT_THAT(why_not_updatable(scratch / "new"), IsEmpty());
}

TEST_F(TuningFile, ALinkAndTheFilesPermissionsStay) {
    ASSERT_EQ(chmod(scratch.write("file", "").c_str(), 0640), 0);
    std::filesystem::create_symlink("file", scratch / "link");
    update_tuning_file(scratch / "link", allreduce_case(4, 8, 9));

    EXPECT_TRUE(std::filesystem::is_symlink(scratch / "link"));
    EXPECT_THAT(scratch.read("file"), HasSubstr("the default is best"));
    EXPECT_EQ(std::filesystem::status(scratch / "file").permissions(), static_cast<std::filesystem::perms>(0640));
}

TEST_F(TuningFile, WritersAtTheSameTimeLoseNoLines) {
    std::vector<std::thread> writers;
    for (int ranks = 2; ranks < 10; ++ranks) {
        writers.emplace_back([this, ranks] {
            for (std::uint64_t bytes = 1; bytes <= 4; ++bytes)
                update_tuning_file(scratch / "file",
                                   allreduce_case(ranks, bytes, bytes, {{bytes, bytes, {"Ring", "LL", 0}}}));
        });
    }
    for (std::thread& writer : writers) writer.join();

    EXPECT_EQ(rules_in(scratch.read("file")).size(), 32U);
    EXPECT_THAT(scratch.names(), ElementsAre("file"));
}

}  // namespace
}  // namespace rollcall
