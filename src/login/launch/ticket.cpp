#include "login/launch/ticket.hpp"

#include <fcntl.h>
#include <fmt/chrono.h>
#include <fmt/ranges.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <sstream>

#include "core/codec.hpp"
#include "core/errors.hpp"
#include "core/local_hostname.hpp"
#include "core/secrets.hpp"
#include "core/write_all.hpp"
#include "store/destination.hpp"
#include "store/heartbeat.hpp"
#include "store/posix.hpp"

namespace rollcall {
namespace {

constexpr std::string_view stored_suffix = ".stored";

/// `FOLDER/results.h5.away.`, beside the file itself if `results` is a link.
std::filesystem::path ticket_prefix(const std::filesystem::path& results) {
    try {
        return store::follow_links(results).string() + ".away.";
    } catch (const Failure&) {
        return results.string() + ".away.";
    }
}

/// Those who read the results should see the ticket, and nobody else may write it. Arguments for ssh may hold a secret
/// of any form, and `rollcall recover` needs them unchanged, so a ticket that has some is private.
mode_t widest_mode(const TicketDetails& details) { return details.ssh_arguments.empty() ? 0644 : 0600; }

}  // namespace

// Its lines are the calling host, the folder, and each host of the job. After an empty line come the details.
Ticket::Ticket(const std::filesystem::path& results, std::string folder, std::vector<std::string> hosts,
               TicketDetails details)
    : path_(ticket_prefix(results).string() + std::filesystem::path(folder).filename().string()),
      descriptor_(open(path_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, widest_mode(details))),
      state_(State::running),
      is_own_(true),
      caller_(local_hostname()),
      folder_(std::move(folder)),
      hosts_(std::move(hosts)),
      details_(std::move(details)) {
    if (descriptor_ < 0) return;
    if (auto file = store::status_of(results)) {
        file->st_uid = geteuid();
        store::share_like(path_, *file, (file->st_mode & widest_mode(details_)) | S_IRUSR | S_IWUSR);
    }
    flock(descriptor_, LOCK_EX);
    redact(details_.run);
    write_all(descriptor_,
              fmt::format("{}\n{}\n{}\n\n{}", caller_, folder_, fmt::join(hosts_, "\n"), encode(details_)));
    heartbeat_ = std::make_unique<store::Heartbeat>(path_);
}

Ticket::Ticket(std::filesystem::path path, bool takes)
    : path_(std::move(path)),
      descriptor_(open(path_.c_str(), (takes ? O_RDWR : O_RDONLY) | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC)) {
    if (descriptor_ < 0) return;
    const int lock_error = flock(descriptor_, (takes ? LOCK_EX : LOCK_SH) | LOCK_NB) == 0 ? 0 : errno;
    if (!takes) flock(descriptor_, LOCK_UN);
    if (!read()) return;
    // Some shared file systems have no locks, and some keep each host's apart.
    const bool is_local = caller_ == local_hostname();
    if (lock_error == EWOULDBLOCK) {
        state_ = is_local ? State::running : State::running_elsewhere;
    } else if (lock_error == 0 && is_local) {
        state_ = State::caller_dead;
    } else {
        state_ = store::seems_abandoned(path_) ? State::stale : State::running_elsewhere;
    }
}

bool Ticket::read() {
    struct stat status {};
    if (fstat(descriptor_, &status) != 0 || !S_ISREG(status.st_mode)) return false;
    is_own_ = status.st_uid == geteuid();
    std::ifstream lines(path_, std::ios::binary);
    std::getline(lines, caller_);
    std::getline(lines, folder_);
    for (std::string host; std::getline(lines, host) && !host.empty();) hosts_.push_back(host);
    std::ostringstream rest;
    rest << lines.rdbuf();
    try {
        details_ = decode<TicketDetails>(rest.str());
    } catch (const nlohmann::json::exception&) {
        // The lines alone are enough to fetch the run.
    }
    details_.users.resize(hosts_.size());
    details_.ssh_ports.resize(hosts_.size());
    if (Run& run = details_.run.run; run.run_id.empty()) {
        run = {.run_id = std::filesystem::path(folder_).filename(),
               .test = "unknown",
               .hosts = static_cast<std::int32_t>(hosts_.size()),
               .started = fmt::format("{:%Y-%m-%dT%H:%M:%S}Z", fmt::gmtime(status.st_mtime))};
    }
    return !folder_.empty() && !hosts_.empty();
}

Ticket::~Ticket() {
    if (descriptor_ >= 0) close(descriptor_);
}

std::vector<std::unique_ptr<Ticket>> Ticket::open_all(const std::filesystem::path& results, bool takes) {
    const std::filesystem::path prefix = ticket_prefix(results);
    std::vector<std::unique_ptr<Ticket>> tickets;
    std::error_code unseen;
    for (const auto& entry : std::filesystem::directory_iterator(prefix.parent_path(), unseen)) {
        if (entry.path().filename().string().starts_with(prefix.filename().string()))
            tickets.emplace_back(new Ticket(entry.path(), takes));
    }
    std::ranges::sort(tickets, {}, [](const auto& ticket) { return ticket->path_; });
    return tickets;
}

std::vector<std::unique_ptr<Ticket>> Ticket::read_all(const std::filesystem::path& results) {
    return open_all(results, false);
}

std::vector<std::unique_ptr<Ticket>> Ticket::take_abandoned(const std::filesystem::path& results, bool also_silent) {
    std::vector<std::unique_ptr<Ticket>> tickets = open_all(results, true);
    std::erase_if(tickets, [&](const auto& ticket) {
        const bool is_abandoned =
            ticket->state_ == State::caller_dead || (also_silent && ticket->state_ == State::stale);
        return !ticket->is_own_ || !is_abandoned;
    });
    return tickets;
}

std::optional<RunRecord> Ticket::run_without_rows(const std::string& whereabouts) const {
    if (is_marked_stored()) return std::nullopt;
    RunRecord record = details_.run;
    record.run.finished.clear();
    record.run.verdict = Verdict::incomplete;
    record.findings = {{Verdict::incomplete, -1, "",
                        fmt::format("rollcall on {} ended before it had stored this run. {}", caller_, whereabouts)}};
    return record;
}

void Ticket::mark_stored() {
    if (is_marked_stored()) return;
    heartbeat_.reset();
    const std::filesystem::path marked = path_.string() + std::string(stored_suffix);
    if (rename(path_.c_str(), marked.c_str()) == 0) path_ = marked;
}

bool Ticket::is_marked_stored() const { return path_.string().ends_with(stored_suffix); }

void Ticket::tear_up() const { unlink(path_.c_str()); }

}  // namespace rollcall
