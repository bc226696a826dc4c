// Runs jobs that append to a results file, for test_store.py. A fork is far cheaper than a new program.
// A line of the standard input gives `FAULT CALL FILE ID...`, and the jobs with these ids start together. The answer is
// their exit codes and the number of file-system calls that the last made while it published.
//
// FAULT is `none`, or what befalls the call numbered CALL, from 0: `kill` ends the job just before it, `fail` makes it
// find the disk full, and `fill` does so to every later call that needs space too.

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <iostream>
#include <iterator>
#include <sstream>

#include "core/errors.hpp"
#include "store/run_writer.hpp"

namespace rollcall {
namespace {

constexpr int refused_exit_code = 3;

struct Command {
    std::string fault;
    int call = 0;
    std::string file;
};

RunRecord run_named(const std::string& id) {
    RunRecord record{.run = {.run_id = id, .test = "allreduce", .ranks = 2},
                     .ranks = {{.rank = 0, .host = "node01"}, {.rank = 1, .host = "node02"}},
                     .facts = {{"", "tag.id", id}}};
    for (std::uint64_t bytes = 1; bytes <= 3; ++bytes) {
        record.rows.push_back({.bytes = bytes, .dtype = "float", .rank_times_us = {10, 20}});
    }
    return record;
}

int job(const Command& order, const std::string& id) {
    RunRecord record = run_named(id);
    try {
        RunWriter writer(order.file, {.run = record.run, .ranks = record.ranks, .facts = record.facts});
        writer.log(record.rows, {});
        if (order.fault != "none" && (ptrace(PTRACE_TRACEME, 0, nullptr, nullptr) != 0 || raise(SIGSTOP) != 0))
            return 1;
        record.run.verdict = Verdict::pass;
        writer.publish(record);
        return 0;
    } catch (const Failure& failure) {
        if (order.fault == "none") std::cerr << failure.what() << '\n';
        return refused_exit_code;
    }
}

#ifdef __x86_64__
bool is_among(const user_regs_struct& call, std::initializer_list<long> numbers) {
    return std::ranges::find(numbers, static_cast<long>(call.orig_rax)) != numbers.end();
}

bool needs_space(const user_regs_struct& call) {
    if (is_among(call, {SYS_openat})) return (call.rdx & O_CREAT) != 0;
    return is_among(call, {SYS_write, SYS_pwrite64, SYS_sendfile, SYS_copy_file_range, SYS_fallocate, SYS_fsync,
                           SYS_mkdir, SYS_mkdirat, SYS_link, SYS_linkat, SYS_rename, SYS_renameat, SYS_renameat2});
}

// To end a job at a call that only reads leaves what ending it at the next of these does.
bool changes_files(const user_regs_struct& call) {
    if (is_among(call, {SYS_openat})) return (call.rdx & O_ACCMODE) != O_RDONLY;
    return needs_space(call) ||
           is_among(call, {SYS_ftruncate, SYS_unlink, SYS_unlinkat, SYS_rmdir, SYS_chmod, SYS_fchmod, SYS_fchmodat,
                           SYS_chown, SYS_fchown, SYS_fchownat, SYS_utimensat, SYS_flock});
}

// The sanitizers probe memory by writing it to a pipe.
bool writes_to_a_pipe(pid_t child, const user_regs_struct& call) {
    return is_among(call, {SYS_write}) && std::filesystem::is_fifo(fmt::format("/proc/{}/fd/{}", child, call.rdi));
}

/// Runs the job on to its next entry to a call, or exit from one. False when it has ended.
bool step(pid_t child, int& status) {
    for (long signal = 0;; signal = WSTOPSIG(status)) {
        ptrace(PTRACE_SYSCALL, child, nullptr, signal);
        if (waitpid(child, &status, 0) != child || !WIFSTOPPED(status)) return false;
        if (WSTOPSIG(status) == (SIGTRAP | 0x80)) return true;
    }
}

/// Follows a job that has stopped itself to its end. Returns how many calls it counted.
int follow(pid_t child, const Command& order, int& status) {
    ptrace(PTRACE_SETOPTIONS, child, nullptr, PTRACE_O_TRACESYSGOOD | PTRACE_O_EXITKILL);
    int calls = 0;
    while (step(child, status)) {
        user_regs_struct call{};
        ptrace(PTRACE_GETREGS, child, nullptr, &call);
        const bool counts = changes_files(call) && !writes_to_a_pipe(child, call);
        const bool is_due = counts && calls++ == order.call;
        const bool is_failed = is_due || (counts && order.fault == "fill" && calls > order.call && needs_space(call));
        if (is_failed) {
            call.orig_rax = ~0ULL;  // no such call, so the kernel skips it and leaves the result to us
            call.rax = -ENOSPC;
            ptrace(PTRACE_SETREGS, child, nullptr, &call);
        }
        if (is_due && order.fault != "fill") {
            if (order.fault == "kill") kill(child, SIGKILL);
            ptrace(PTRACE_DETACH, child, nullptr, nullptr);
            waitpid(child, &status, 0);
            break;
        }
        if (!step(child, status)) break;
    }
    return calls;
}
#else
int follow(pid_t child, const Command& /*order*/, int& status) {
    kill(child, SIGKILL);
    waitpid(child, &status, 0);
    return -1;
}
#endif

void obey(const std::string& line) {
    std::istringstream words(line);
    Command order;
    words >> order.fault >> order.call >> order.file;
    const std::vector<std::string> ids{std::istream_iterator<std::string>(words), {}};
    if (order.fault == "none" && ids.size() == 1) {
        std::cout << job(order, ids[0]) << " 0\n" << std::flush;
        return;
    }
    std::vector<pid_t> children;
    for (const std::string& id : ids) {
        children.push_back(fork());
        if (children.back() == 0) _exit(job(order, id));
    }
    int calls = 0;
    for (const pid_t child : children) {
        int status = -1;
        if (child > 0 && waitpid(child, &status, 0) == child && WIFSTOPPED(status))
            calls = follow(child, order, status);
        std::cout << (WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status)) << ' ';
    }
    std::cout << calls << '\n' << std::flush;
}

}  // namespace
}  // namespace rollcall

int main() {
    for (std::string line; std::getline(std::cin, line);) rollcall::obey(line);
}
