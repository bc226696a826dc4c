#include "job_logs/dumps/read_dump.hpp"

#include <gmock/gmock.h>

#include <array>
#include <filesystem>
#include <nlohmann/json.hpp>
#include <random>

#include "core/text.hpp"
#include "dump_examples.hpp"
#include "support/command.hpp"
#include "support/made_up_dump.hpp"
#include "support/scratch.hpp"
#include "system/lines.hpp"

namespace rollcall::job_logs {
namespace {

using testing::dump_as_json;
using testing::dump_as_pickle;
using ::testing::HasSubstr;
using ::testing::StartsWith;

/// As `rollcall logs` reads it.
RankDump dump_in_file(const std::filesystem::path& path) {
    const auto stream = open_log(path);
    std::string start(dump_start_bytes, '\0');
    start.resize(stream->rdbuf()->sgetn(start.data(), std::ssize(start)));
    EXPECT_TRUE(looks_like_dump(start)) << path;
    RankDump dump = read_dump(*stream, path, start);
    dump.file = "rank_1";
    return dump;
}

TEST(ReadDump, GivesBackWhatWasWrittenAsAPickleOrAsJson) {
    for (unsigned seed = 0; seed < 40; ++seed) {
        const RankDump dump = random_dump(seed, static_cast<int>(seed * 3));
        EXPECT_EQ(dump_in(dump_as_pickle(dump, seed % 4 == 0 ? 300 : 0)), dump) << seed;
        EXPECT_EQ(dump_in(dump_as_json(dump)), dump) << seed;
    }
}

TEST(ReadDump, ReadsADumpThatPythonSavedAgain) {
    const testing::Scratch scratch;
    const RankDump dump = random_dump(1, 1100);
    scratch.write("rank_1", dump_as_pickle(dump, 3));
    scratch.write("save.py", R"(import gzip, json, pickle
dump = pickle.load(open("rank_1", "rb"))
dump["entries"][0]["duration_ms"] = 0.25
for protocol in range(2, 6):
    pickle.dump(dump, open(f"protocol{protocol}_1", "wb"), protocol)
open("unshared_1", "wb").write(pickle.dumps(json.loads(json.dumps(dump))))
open("rank_1.gz", "wb").write(gzip.compress(pickle.dumps(dump)))
json.dump(dump, open("rank_1.json", "w"), indent=2)
)");
    const auto outcome = testing::run_command("python3 save.py && rm save.py", scratch.path());
    ASSERT_EQ(outcome.exit_code, 0) << outcome;
    ASSERT_EQ(scratch.names().size(), 8);
    for (const auto& name : scratch.names()) EXPECT_EQ(dump_in_file(scratch / name), dump) << name;
}

TEST(ReadDump, ReadsJsonAsEditorsSaveIt) {
    const RankDump dump = random_dump(2, 5);
    std::string text;
    for (const auto& line : split_text(nlohmann::ordered_json::parse(dump_as_json(dump)).dump(2, ' ', true), '\n'))
        text += "\r\n" + line;
    std::string utf16 = "\xFF\xFE";
    for (const char c : text) utf16 += {c, '\0'};
    for (const std::string& bytes : {text, "\xEF\xBB\xBF" + text + "\n\n", utf16}) {
        EXPECT_TRUE(looks_like_dump(bytes));
        EXPECT_EQ(dump_in(bytes), dump);
    }
}

TEST(ReadDump, SaysThatADumpIsCutOffWhereverItEnds) {
    const RankDump dump = random_dump(3, 2);
    for (const std::string& bytes : {dump_as_pickle(dump, 2), dump_as_json(dump)}) {
        for (std::size_t size = 0; size < bytes.size(); ++size) {
            ASSERT_THAT(refusal_of(bytes.substr(0, size)), StartsWith("rank_1 is cut off after")) << size;
            if (size < 2) continue;
            ASSERT_THAT(refusal_of(bytes.substr(0, size) + std::string(512, '\0')), HasSubstr("cut off")) << size;
        }
    }
}

TEST(ReadDump, RefusesTwoDumpsInOneFile) {
    const RankDump dump = random_dump(4, 2);
    for (const std::string& bytes : {dump_as_pickle(dump), dump_as_json(dump)}) {
        EXPECT_THAT(refusal_of(bytes + bytes), HasSubstr("a file of its own"));
        EXPECT_EQ(dump_in(bytes + '\n'), dump);
    }
}

TEST(ReadDump, SaysWhereJsonIsDamaged) {
    EXPECT_THAT(refusal_of("{\n \"entries\": ?}"), HasSubstr("not valid JSON at line 2, column 13"));
}

TEST(ReadDump, GivesAConsistentDumpOrAMessageAfterRandomDamage) {
    std::mt19937 random(5);
    const RankDump whole = random_dump(5, 4);
    for (const std::string& clean : {dump_as_pickle(whole, 2), dump_as_json(whole)}) {
        int refused = 0;
        for (int trial = 0; trial < 1000; ++trial) {
            std::string bytes = clean;
            const std::size_t at = random() % bytes.size();
            bytes.replace(at, trial % 3, trial % 2 + 1, static_cast<char>(random()));
            try {
                const RankDump dump = dump_in(bytes);
                for (const DumpEntry& entry : dump.entries)
                    ASSERT_TRUE(entry.group < dump.groups.size() && entry.shape < dump.shapes.size()) << trial;
            } catch (const UsageError& error) {
                ASSERT_THAT(error.what(), StartsWith("rank_1 "));
                ++refused;
            }
        }
        EXPECT_GT(refused, 300);
    }
}

TEST(ReadDump, StopsReadingAStreamThatDoesNotEnd) {
    struct Endless : std::streambuf {
        std::array<char, 65536> block{};

    protected:
        int_type underflow() override {
            setg(block.data(), block.data(), block.data() + block.size());
            return 0;
        }
    } endless;
    std::istream stream(&endless);
    EXPECT_THAT([&] { read_dump(stream, "rank_1", "\x80\x02"); },
                ::testing::ThrowsMessage<UsageError>(HasSubstr("more than 256 MiB")));
}

TEST(ReadDump, TakesTheRankFromTheGroupsIfTheNameLacksItOrIsWrong) {
    const std::string bytes = dump_as_json({.groups = {{"1", "tp", {2, 3}}, {"2", "dp", {3, 1}}, {"3", "undefined"}}});
    for (const char* file : {"rank_3", "dump.json", "job47113"}) EXPECT_EQ(dump_in(bytes, file).rank, 3) << file;
}

TEST(ReadDump, SaysWhenTheRankCannotBeTold) {
    const std::string bytes = dump_as_json({.groups = {{"0", "default_pg", {0, 1, 2, 3}}}});
    EXPECT_EQ(refusal_of(bytes, "dump.json"),
              "dump.json is a Flight Recorder dump, but neither its name nor its groups tell its rank. Name it rank_N, "
              "where N is its rank in the job. Its groups allow the ranks 0-3.");
    EXPECT_THAT(refusal_of(bytes, "rank_4"), HasSubstr("lists a group that rank 4 is not in"));
}

TEST(LooksLikeDump, TellsADumpFromOtherFiles) {
    for (const char* start :
         {R"({"comm_lib_version":"2.28.9","entries":[{"coll)", R"({"entries":[{"collective_seq_id":1)",
          R"({"nccl_version":"2.27.3","pg_config":{)", R"({"nccl_comm_state":{"a1)"})
        EXPECT_TRUE(looks_like_dump(start)) << start;
    for (const char* start : {"", "{", "\x80", "node1:7:7 [0] NCCL INFO pg_config", R"({"version": 1, "results": [)",
                              R"({"nccl_version": "2.28.9", "communicators": [)",
                              R"({"schemaVersion": 1, "distributedInfo": {"pg_config": [)"})
        EXPECT_FALSE(looks_like_dump(start)) << start;
}

class RealDumps : public ::testing::Test {
protected:
    void SetUp() override {
        if (!std::filesystem::exists(folder)) GTEST_SKIP() << "There are no samples in " << folder;
    }

    const std::filesystem::path folder = ROLLCALL_SOURCE_DIR "/../shared/samples/torch";
};

TEST_F(RealDumps, AreTheSameAsAPickleAndAsJson) {
    for (const char* job : {"h100-healthy", "h100-stall"}) {
        for (int rank = 0; rank < 4; ++rank) {
            const std::string path = folder / job / ("rank_" + std::to_string(rank));
            const RankDump dump = dump_in_file(path);
            EXPECT_EQ(dump.rank, rank);
            EXPECT_GE(dump.entries.size(), 16);
            EXPECT_EQ(dump, dump_in_file(path + ".json")) << path;
        }
    }
}

TEST_F(RealDumps, HaveAStatusForEveryGroupEvenWithoutEntries) {
    for (const char* job : {"nvrx-gpu_error_2nd", "nvrx-lock_gil_1st"}) {
        for (int rank = 0; rank < 16; ++rank) {
            const RankDump dump = dump_in_file(folder / job / ("_dump_" + std::to_string(rank)));
            EXPECT_EQ(dump.rank, rank);
            EXPECT_GE(dump.groups.size(), 3);
            for (const DumpGroup& group : dump.groups) EXPECT_GT(group.last_enqueued, 0) << rank << ' ' << group.name;
        }
    }
}

}  // namespace
}  // namespace rollcall::job_logs
