#pragma once

#include <gmock/gmock.h>

#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include "core/records.hpp"
#include "store/owner.hpp"
#include "support/scratch.hpp"

namespace rollcall::testing {

/// A finished run on three ranks, in which no member has its default and the figures depend on `id`.
RunRecord sample_run(const std::string& id, int rows = 4);

/// `whole` as it was before its first row.
RunRecord start_of(RunRecord whole);

/// Runs `body` in a child process, which fails if an expectation in it does.
pid_t start_child(const std::function<void()>& body);

/// The exit code; 128+n after signal n.
int wait_for(pid_t child);

/// Runs `body` in a child process that file permissions apply to, as they do not to root.
void as_ordinary_user(const std::function<void()>& body);

void limit_file_size(std::uint64_t bytes);
void backdate(const std::filesystem::path& path, std::chrono::seconds age);

/// A process that cannot be seen from here.
store::Owner owner_on_another_host();

class StoreTest : public ::testing::Test {
protected:
    StoreTest();

    /// Takes the run from start to finish. Returns the ids of the dead jobs' runs that were stored with it.
    std::vector<std::string> append(const RunRecord& whole) const;

    /// Leaves what a job leaves that is killed after logging the rows and findings of `whole`, an entry for each.
    std::filesystem::path killed_job(const RunRecord& whole) const;

    std::vector<std::string> stored_ids() const;
    std::vector<std::filesystem::path> logs() const;

    const Scratch scratch;
    const std::filesystem::path file = scratch / "results.h5";
};

}  // namespace rollcall::testing
