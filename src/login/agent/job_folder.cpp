#include "login/agent/job_folder.hpp"

#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <fstream>
#include <iostream>
#include <random>
#include <sstream>
#include <thread>

#include "core/errors.hpp"
#include "core/text.hpp"
#include "login/agent/agent.hpp"
#include "login/agent/file_archive.hpp"
#include "system/pipe.hpp"

namespace rollcall {
namespace {

constexpr std::string_view job_name_prefix = "rollcall-job-";

/// Checks the name, so that a wrong argument cannot remove another folder or match another job's processes.
std::string job_name_of(const std::filesystem::path& folder) {
    std::string name = folder.filename();
    if (name.starts_with(job_name_prefix) && name.size() == new_job_name().size()) return name;
    throw Failure(fmt::format("'{}' is not the folder of a Rollcall job.", folder.string()));
}

bool is_own_folder(const std::filesystem::path& folder) {
    struct stat status {};
    return lstat(folder.c_str(), &status) == 0 && S_ISDIR(status.st_mode) && status.st_uid == geteuid();
}

bool is_returned_to_caller(const std::string& name) {
    return name == agent_results_file || name.starts_with(fmt::format("{}.rows.", agent_results_file)) ||
           name.starts_with(agent_output_prefix) || name.starts_with(agent_log_prefix);
}

std::string bytes_of_file(const std::filesystem::path& file) {
    std::ostringstream bytes;
    bytes << std::ifstream(file, std::ios::binary).rdbuf();
    return bytes.str();
}

}  // namespace

std::string new_job_name() {
    std::random_device random;
    return fmt::format("{}{:08x}{:08x}", job_name_prefix, random(), random());
}

void create_job_folder(const std::filesystem::path& folder) {
    job_name_of(folder);
    const int error = mkdir(folder.c_str(), 0700) == 0 ? 0 : errno;
    if (is_own_folder(folder)) return;
    throw Failure(fmt::format("cannot make a folder in {} ({}). Name another place with --scratch-dir.",
                              folder.parent_path().string(), std::generic_category().message(error)));
}

int signal_job_processes(const std::string& job_id, int signal) {
    const std::string wanted = fmt::format("{}={}", job_id_variable, job_id);
    int count = 0;
    std::error_code ignored;
    for (const auto& entry : std::filesystem::directory_iterator("/proc", ignored)) {
        const auto pid = to_number<pid_t>(entry.path().filename().string());
        if (!pid || *pid == getpid()) continue;
        const std::string variables = '\0' + bytes_of_file(entry.path() / "environ");
        if (variables.find('\0' + wanted) != std::string::npos && kill(*pid, signal) == 0) ++count;
    }
    return count;
}

void kill_job_processes(const std::string& job_id) {
    for (int tries = 0; tries < 100 && signal_job_processes(job_id, SIGKILL) > 0; ++tries)
        std::this_thread::sleep_for(std::chrono::milliseconds(20));
}

void stop_job(const std::filesystem::path& folder) { signal_job_processes(job_name_of(folder), SIGTERM); }

void receive_file(const std::filesystem::path& folder, const std::string& name) {
    create_job_folder(folder);
    // The file is written under a temporary name, because several hosts may share the folder.
    const std::filesystem::path draft = folder / new_job_name();
    std::ofstream file(draft, std::ios::binary);
    if (std::cin.peek() != EOF) file << std::cin.rdbuf();
    file.close();
    if (!file)
        throw Failure(fmt::format("cannot write in {}. Name another place with --scratch-dir.", folder.string()));
    std::filesystem::rename(draft, folder / std::filesystem::path(name).filename());
}

void send_files(const std::filesystem::path& folder) {
    kill_job_processes(job_name_of(folder));
    const auto send = [](std::string_view bytes) {
        if (!write_all(STDOUT_FILENO, bytes)) throw Failure("cannot send the job's files.");
    };
    send(archive_header);
    bool is_empty = true;
    std::error_code absent;
    for (const auto& entry : std::filesystem::directory_iterator(is_own_folder(folder) ? folder : "", absent)) {
        const std::string name = entry.path().filename();
        if (!is_returned_to_caller(name) || !entry.is_regular_file(absent)) continue;
        const std::string bytes = bytes_of_file(entry.path());
        send(archive_entry_header(name, bytes.size()));
        send(bytes);
        is_empty = false;
    }
    send(archive_trailer);
    if (is_empty) remove_job_folder(folder);
}

void remove_job_folder(const std::filesystem::path& folder) {
    job_name_of(folder);
    std::error_code ignored;  // another host that shares it may be removing it too
    if (is_own_folder(folder)) std::filesystem::remove_all(folder, ignored);
}

}  // namespace rollcall
