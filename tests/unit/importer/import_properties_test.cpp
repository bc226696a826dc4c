#include <gtest/gtest.h>
#include <rapidcheck.h>

#include "importer/prefix.hpp"
#include "log_fixture.hpp"
#include "system/lines.hpp"

namespace rollcall::fixture {
namespace {

std::size_t any_below(std::size_t end) {
    return *rc::gen::resize(rc::kNominalSize, rc::gen::inRange<std::size_t>(0, end));
}

std::string any_prefix() {
    return *rc::gen::element<std::string>("", "[1,0]<stdout>:", " 0: ", "[rank0]:", "ash: ", "2025-03-04T05:06:07Z ");
}

std::string any_run(int pid) { return whole(pid, static_cast<double>(any_below(100'000)) / 100); }

/// Of text that is all ASCII.
std::string saved_somehow(const std::string& text) {
    const auto end = *rc::gen::element<std::string>("\n", "\r\n", "\r", "\x1b[0m\n", "\xFF\n");
    const auto encoding = end == "\xFF\n" ? 0 : any_below(4);
    const char* const marks[] = {"", "\xEF\xBB\xBF", "\xFF\xFE", "\xFE\xFF"};
    std::string bytes = marks[encoding];
    for (const char each : text) {
        for (const char c : each == '\n' ? end : std::string{each}) {
            bytes += encoding == 2 ? std::string{c, '\0'} : encoding == 3 ? std::string{'\0', c} : std::string{c};
        }
    }
    return bytes;
}

TEST(ImportProperties, LinesKeepTheirCharactersAcrossBlocks) {
    EXPECT_TRUE(rc::check([] {
        const std::string first = std::string(16'376 + any_below(10), 'a') + "é😀";
        std::istringstream bytes(first + "\r\nz");
        LineReader lines(bytes);
        RC_ASSERT(std::string(lines.next().value_or("")) == first);
        RC_ASSERT(std::string(lines.next().value_or("")) == "z");
    }));
}

TEST(ImportProperties, AnyBytesGiveCleanLinesAndNoRun) {
    EXPECT_TRUE(rc::check([](const std::string& text) {
        std::istringstream bytes(text);
        LineReader lines(bytes);
        while (const auto line = lines.next()) {
            RC_ASSERT(line->find_first_of(std::string_view("\0\r\n\x1b", 4)) == std::string_view::npos);
            RC_ASSERT(line->ends_with(strip_prefixes(*line).text));
        }
        RC_ASSERT(read(text).runs.empty());
    }));
}

TEST(ImportProperties, ARunIsTheSameHoweverItWasLabelledAndSavedAndWhateverCameBefore) {
    EXPECT_TRUE(rc::check([] {
        const std::string run = any_run(200);
        const std::string before = whole().substr(0, any_below(whole().size() + 1));
        const RunRecord found = read(saved_somehow(prefixed(any_prefix(), before + run))).runs.back();
        const RunRecord alone = only_run(run);
        RC_ASSERT(found.run.run_id == alone.run.run_id);
        RC_ASSERT(found.rows == alone.rows && found.ranks == alone.ranks && found.run.verdict == Verdict::pass);
    }));
}

TEST(ImportProperties, LabelledJobsAreSeparatedHoweverTheyInterleave) {
    EXPECT_TRUE(rc::check([] {
        const std::string runs[] = {any_run(100), any_run(200)};
        std::istringstream jobs[] = {std::istringstream(prefixed("ash: ", runs[0])),
                                     std::istringstream(prefixed("elm: ", runs[1]))};
        std::string text;
        for (std::string line; jobs[0] || jobs[1];) {
            if (std::getline(jobs[any_below(2)], line)) text += line + "\n";
        }
        const TestLog log = read(text);
        RC_ASSERT(log.runs.size() == 2U);
        for (const RunRecord& found : log.runs) {
            RC_ASSERT(found.run.run_id == only_run(runs[found.ranks.at(0).pid / 200]).run.run_id);
            RC_ASSERT(found.run.verdict == Verdict::pass);
        }
    }));
}

void expect_only_the_start(const std::string& text, std::size_t end) {
    const std::vector<Row> all = only_run(text).rows;
    for (const RunRecord& found : read(text.substr(0, any_below(end))).runs) {
        RC_ASSERT(found.run.verdict == Verdict::incomplete && !found.findings.empty());
        RC_ASSERT(found.rows.size() <= all.size() && std::equal(found.rows.begin(), found.rows.end(), all.begin()));
    }
}

TEST(ImportProperties, ALogCutAnywhereKeepsOnlyTrueRowsAndNeverPasses) {
    EXPECT_TRUE(rc::check([] { expect_only_the_start(whole(), whole().find("OK") + 2); }));
    EXPECT_TRUE(rc::check([] { expect_only_the_start(json(), json().rfind('"') + 1); }));
}

TEST(ImportProperties, ADamagedLogPassesOnlyWithARowForEachSize) {
    EXPECT_TRUE(rc::check([] {
        std::string body = rows();
        body.replace(any_below(body.size()), any_below(120), *rc::gen::arbitrary<std::string>());
        for (const RunRecord& found : read(head() + body + "\n" + foot()).runs) {
            RC_ASSERT(found.run.verdict != Verdict::pass || found.rows.size() == 6U);
        }
    }));
}

}  // namespace
}  // namespace rollcall::fixture
