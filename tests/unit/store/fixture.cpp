#include "fixture.hpp"

#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>

#include "store/run_writer.hpp"
#include "support/stored_runs.hpp"

namespace rollcall::testing {

namespace fs = std::filesystem;

RunRecord sample_run(const std::string& id, int rows) {
    const double base_us = static_cast<double>(std::hash<std::string>{}(id) % 1000) / 7;
    RunRecord record;
    record.run = {.run_id = id,
                  .test = "allreduce",
                  .backend = "nccl",
                  .ranks = 3,
                  .hosts = 2,
                  .started = "2026-01-31T12:00:00Z",
                  .finished = "2026-01-31T12:00:09Z",
                  .verdict = Verdict::slow,
                  .program = "allreduce_test",
                  .version = "1.2.3",
                  .command = "allreduce_test -e 1G",
                  .processes = 2,
                  .seed = ~std::uint64_t{0},
                  .min_bytes = 8,
                  .max_bytes = std::uint64_t{1} << 40,
                  .step_bytes = 5,
                  .step_factor = 2,
                  .warmups = 6,
                  .iterations = 20,
                  .checks = 7,
                  .average = 3,
                  .min_busbw = 0.1,
                  .max_latency_us = 1e9,
                  .min_average_busbw = 3,
                  .split = "rail",
                  .method = {2, true, 3, 4, 1, 5, 2, 1, true, 6, true, 7, true, true, true},
                  .memory = {8, 9, 10},
                  .calls = {std::int64_t{1} << 34, 11}};
    for (int rank = 0; rank < 3; ++rank) {
        record.ranks.push_back(
            {rank, "node02", rank, "GPU-" + id, "0000:1b:00", "H100", rank / 2, 4000 + rank, rank % 2});
    }
    record.facts = {{"", "tag.run", id}, {"node02", "NCCL_ALGO", "Ring"}};
    for (int i = 0; i < rows; ++i) {
        const double time_us = base_us + i;
        record.rows.push_back({.bytes = (std::uint64_t{1} << 33) + i,
                               .count = (std::uint64_t{1} << 32) + i,
                               .dtype = "half",
                               .op = "sum",
                               .root = i % 3,
                               .in_place = i % 2 == 1,
                               .time_us = time_us,
                               .time_min_us = time_us - 0.5,
                               .time_max_us = time_us + 0.5,
                               .algbw = 1 / time_us,
                               .busbw = 2 / time_us,
                               .wrong = i,
                               .staged = i % 4 == 1,
                               .rank_times_us = {time_us - 0.5, time_us, time_us + 0.5},
                               .cycle = i / 2,
                               .cpu_time_us = time_us / 3,
                               .unix_time_s = 1769860800 + i,
                               .calls = {22 + i, 20}});
        if (i % 2 == 0) continue;
        record.rows.back().iteration_times_us = {time_us, 2, 3, 4, 5, 6};
        record.rows.back().groups = {{0, 2, 64, 1, time_us, 3, 4, 0}, {1, 1, 48, 0, 5, 6, 7, i}};
    }
    record.communicators = {{"model", "tp+pp", 2, 4, "right", 1.5, 2, 3.5, std::int64_t{1} << 33, 5, 6, 7, 8}};
    record.findings = {{Verdict::slow, 2, "node02", "rank 2 on node02 is slow in " + id}};
    record.findings[0].diagnosis = {Diagnosis::faulty_part, "20% slower", "reseat it", 8, 10, "GB/s", 1769860801};
    record.host_results = {{"node02", "n2", HostResult::bad, "slow in " + id, 0.8, 1.01, "1654 1655"}};
    return record;
}

RunRecord start_of(RunRecord whole) {
    whole.run.finished.clear();
    whole.run.verdict = Verdict::incomplete;
    whole.run.calls = {};
    whole.rows.clear();
    whole.findings.clear();
    return whole;
}

pid_t start_child(const std::function<void()>& body) {
    std::fflush(nullptr);
    const pid_t child = fork();
    if (child != 0) return child;
    try {
        body();
    } catch (const std::exception& error) {
        ADD_FAILURE() << error.what();
    }
    std::fflush(nullptr);
    _exit(::testing::Test::HasFailure() ? 1 : 0);
}

int wait_for(pid_t child) {
    int status = 0;
    if (child < 0 || waitpid(child, &status, 0) != child) return -1;
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

void as_ordinary_user(const std::function<void()>& body) {
    const pid_t child = start_child([&] {
        constexpr int nobody = 65534;
        ASSERT_TRUE(geteuid() != 0 || (setgid(nobody) == 0 && setuid(nobody) == 0));
        body();
    });
    EXPECT_EQ(wait_for(child), 0);
}

void limit_file_size(std::uint64_t bytes) {
    rlimit limit{};
    ASSERT_EQ(getrlimit(RLIMIT_FSIZE, &limit), 0);
    limit.rlim_cur = std::min<rlim_t>(bytes, limit.rlim_max);
    ASSERT_EQ(setrlimit(RLIMIT_FSIZE, &limit), 0);
}

void backdate(const fs::path& path, std::chrono::seconds age) {
    fs::last_write_time(path, fs::file_time_type::clock::now() - age);
}

store::Owner owner_on_another_host() {
    store::Owner owner = store::new_owner();
    owner.host = "node77";
    ++owner.pid_space;
    return owner;
}

StoreTest::StoreTest() { fs::permissions(scratch.path(), fs::perms::all); }

std::vector<std::string> StoreTest::append(const RunRecord& whole) const {
    RunWriter writer(file, start_of(whole));
    writer.log(whole.rows, whole.findings);
    return writer.publish(whole);
}

fs::path StoreTest::killed_job(const RunRecord& whole) const {
    const pid_t child = start_child([&] {
        RunWriter writer(file, start_of(whole));
        writer.log({}, whole.findings);
        for (const auto& row : whole.rows) writer.log({row}, {});
        raise(SIGKILL);
    });
    EXPECT_EQ(wait_for(child), 128 + SIGKILL);
    for (const auto& [path, owner] : store::siblings_of(file, "rows")) {
        if (owner.pid == child) return path;
    }
    ADD_FAILURE() << "the job left no log";
    return {};
}

std::vector<std::string> StoreTest::stored_ids() const {
    std::vector<std::string> ids;
    for (const auto& run : list_runs(file)) ids.push_back(run.run_id);
    return ids;
}

std::vector<fs::path> StoreTest::logs() const {
    std::vector<fs::path> paths;
    for (const auto& sibling : store::siblings_of(file, "rows")) paths.push_back(sibling.path);
    return paths;
}

}  // namespace rollcall::testing
