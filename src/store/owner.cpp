#include "store/owner.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cctype>
#include <cerrno>
#include <csignal>
#include <fstream>
#include <random>
#include <sstream>

#include "core/local_hostname.hpp"
#include "core/text.hpp"
#include "store/crc.hpp"

namespace rollcall::store {
namespace {

namespace fs = std::filesystem;

std::string text_of(const fs::path& file) {
    std::ostringstream text;
    text << std::ifstream(file).rdbuf();
    return text.str();
}

std::string link_text(const fs::path& link) {
    std::error_code ignored;
    return fs::read_symlink(link, ignored);
}

std::string short_host_name() {
    constexpr std::size_t longest = 32;
    const std::string name = local_hostname().substr(0, longest);
    const auto is_plain = [](unsigned char c) { return std::isalnum(c) != 0 || c == '-'; };
    return {name.begin(), std::ranges::find_if_not(name, is_plain)};
}

std::uint64_t own_pid_space() {
    const std::string boot = text_of("/proc/sys/kernel/random/boot_id");
    const std::string pids = link_text("/proc/self/ns/pid");
    const bool proc_is_ours = link_text("/proc/self") == std::to_string(getpid());
    if (boot.empty() || pids.empty() || !proc_is_ours) return 0;

    // A time namespace shifts the start times that /proc shows.
    const std::string space = short_host_name() + boot + pids + link_text("/proc/self/ns/time");
    return std::uint64_t{1} + crc_of(space);
}

struct Process {
    char state = 0;
    std::uint64_t start_ticks = 0;
};

std::optional<Process> process_numbered(int pid) {
    constexpr int fields_between_state_and_start = 18;
    const std::string line = text_of(fmt::format("/proc/{}/stat", pid));
    std::istringstream fields(line.substr(line.rfind(')') + 1));  // the name before it may hold spaces
    Process process;
    fields >> process.state;
    std::string skipped;
    for (int i = 0; i < fields_between_state_and_start; ++i) fields >> skipped;
    if (!(fields >> process.start_ticks)) return std::nullopt;
    return process;
}

template <class Number>
bool take_last_number(std::string_view& name, Number& number) {
    const std::size_t separator = name.rfind('_');
    if (separator == std::string_view::npos) return false;
    const auto parsed = to_number<Number>(name.substr(separator + 1));
    number = parsed.value_or(0);
    name = name.substr(0, separator);
    return parsed.has_value();
}

}  // namespace

Owner new_owner() {
    const auto self = process_numbered(getpid());
    return {short_host_name(), self ? own_pid_space() : 0, getpid(), self ? self->start_ticks : 0,
            std::random_device{}()};
}

std::string name_of(const Owner& owner) {
    return fmt::format("{}_{}_{}_{}_{:010}", owner.host, owner.pid_space, owner.pid, owner.start_ticks, owner.nonce);
}

std::optional<Owner> owner_named(std::string_view name) {
    Owner owner;
    const bool parsed = take_last_number(name, owner.nonce) && take_last_number(name, owner.start_ticks) &&
                        take_last_number(name, owner.pid) && take_last_number(name, owner.pid_space);
    if (!parsed || owner.pid <= 0 || name.find('.') != std::string_view::npos) return std::nullopt;
    owner.host = name;
    return owner;
}

ProcessState state_of(const Owner& owner) {
    if (owner.pid_space == 0 || owner.pid_space != own_pid_space()) return ProcessState::unknown;
    if (kill(owner.pid, 0) != 0 && errno == ESRCH) return ProcessState::dead;
    const auto process = process_numbered(owner.pid);
    if (!process) return ProcessState::unknown;  // /proc may hide other users' processes
    return process->start_ticks == owner.start_ticks && process->state != 'Z' ? ProcessState::alive
                                                                              : ProcessState::dead;
}

fs::path sibling_of(const fs::path& file, std::string_view kind, const Owner& owner) {
    return fmt::format("{}.{}.{}", file.string(), kind, name_of(owner));
}

std::vector<Sibling> siblings_of(const fs::path& file, std::string_view kind) {
    const std::string prefix = fmt::format("{}.{}.", file.filename().string(), kind);
    std::vector<Sibling> siblings;
    std::error_code error;
    for (fs::directory_iterator entry(file.parent_path(), error), end; !error && entry != end; entry.increment(error)) {
        const std::string name = entry->path().filename();
        if (!name.starts_with(prefix)) continue;
        if (const auto owner = owner_named(name.substr(prefix.size()))) siblings.push_back({entry->path(), *owner});
    }
    return siblings;
}

}  // namespace rollcall::store
