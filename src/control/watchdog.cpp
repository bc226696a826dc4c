#include "control/watchdog.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <limits>
#include <set>
#include <thread>

#include "control/addresses.hpp"
#include "control/query_all.hpp"
#include "core/codec.hpp"
#include "core/text.hpp"
#include "nccl_log/nccl_causes.hpp"

namespace rollcall {
namespace {

using namespace std::chrono_literals;
using net::Kind;
using net::Reply;
using net::Seconds;

// From a missed deadline to the exit these add up to under 10 s, even when the standbys are lost too.
constexpr auto tick_period = 100ms;
constexpr auto answer_timeout = 2500ms;  // allows for one lost packet
constexpr auto request_timeout = 1500ms;
constexpr auto message_timeout = 2s;
constexpr auto report_timeout = 4s;
constexpr auto flush_timeout = 500ms;
constexpr auto exit_timeout = 1s;
constexpr auto coordinated_exit_timeout = 6s;  // the tree is broken, so thousands may have to be told one by one
constexpr double kill_after_s = 8;

/// Standbys act at once. The followers, of which there may be thousands, wait this long to let them.
constexpr auto follower_delay = 500ms;
constexpr auto quiet_period = 8s;

/// A process that resumes after a stop needs this long to read a pending exit code, or it would report the others as
/// gone.
constexpr auto min_roll_call_time = 60ms;

/// An isolated host waits, because the hosts that still reach each other know more and should report first.
constexpr auto isolated_report_delay = 1s;

constexpr std::size_t max_failure_length = 2000;
constexpr std::size_t max_own_addresses = 128;
constexpr std::size_t max_own_stalls = 16;

Answer answer_in(const Reply& reply, const std::string& host) {
    if (reply.outcome == Reply::Outcome::unreachable) return {Presence::unreachable, host};
    if (reply.outcome == Reply::Outcome::refused) return {Presence::gone, host};
    try {
        return {Presence::present, host, decode<Status>(reply.body)};
    } catch (const nlohmann::json::exception&) {
        return {Presence::silent, host};
    }
}

std::string lines_of(std::string_view prefix, const std::vector<Finding>& findings) {
    std::string text;
    for (const Finding& finding : findings) text += fmt::format("{}{}\n", prefix, one_line(finding.text));
    return text;
}

}  // namespace

std::vector<int> standbys_in(const std::vector<net::Address>& addresses) {
    std::vector<int> standbys;
    std::set<std::string_view> hosts;
    for (int process = 0; process < std::ssize(addresses) && hosts.size() < 3; ++process) {
        if (addresses[process].port != 0 && (hosts.insert(addresses[process].host).second || process == 1))
            standbys.push_back(process);
    }
    return standbys;
}

Watchdog::Watchdog(WatchdogOptions options) : options_(std::move(options)) {
    own_.addresses = net::own_ips();
    own_.addresses.resize(std::min(own_.addresses.size(), max_own_addresses));
    loop_.run([this] {
        channel_.on_message = [this](net::Link& link, Kind kind, const std::string& body) {
            on_message(link, kind, body);
        };
        channel_.on_neighbour_lost = [this] {
            lost_neighbour_ = true;
            if (is_coordinated_ && options_.process != 0 && !is_ending_) ping_process_0();
        };
        loop_.on_signals({SIGTERM, SIGINT, SIGTSTP}, [this](int signal) { on_signal(signal); });
        tick();
    });
}

Watchdog::~Watchdog() {
    loop_.stop();
    if (!options_.output.is_empty()) {
        // The reader may take any time, and the loop no longer answers signals.
        kill_timer_.set(0);
        for (const int signal : {SIGTERM, SIGINT, SIGTSTP}) std::signal(signal, SIG_DFL);
        options_.output.flush();
    }
    arm_kill_timer();
}

bool Watchdog::all_arrived(int process, int processes) {
    bool may_report = false;
    loop_.run([&] {
        options_.process = process;
        options_.processes = processes;
        have_all_arrived_ = true;
        last_progress_ = Clock::now();
        if (options_.ends_itself_if_stopped) arm_kill_timer();  // a stop may come before the next tick
        may_report = is_standby();
    });
    return may_report;
}

void Watchdog::set_ranks(std::vector<Rank> ranks) {
    loop_.run([&] { ranks_ = std::move(ranks); });
}

void Watchdog::fail(const Failure& failure) {
    loop_.run([&] {
        if (!own_.failure.empty() && !own_.is_peer_failure) return;  // another thread failed first
        own_.failure = std::string(failure.what()).substr(0, max_failure_length);
        own_.failed_rank = failure.rank();
        own_.is_peer_failure = failure.is_caused_by_peer();
        own_.peer = peer_in(own_.failure);
        announce_ending();
    });
    while (true) std::this_thread::sleep_for(1h);
}

void Watchdog::send_to_standbys(Kind kind, std::string body) {
    loop_.post([this, kind, text = std::move(body)] {
        for (const int standby : standbys_in(channel_.addresses())) {
            if (standby != channel_.process())
                loop_.request(channel_.addresses()[standby], kind, text, message_timeout, [](const Reply&) {});
        }
    });
}

void Watchdog::announce_exit(int exit_code) {
    // Flush first, because a launcher may end this process once another has exited.
    options_.output.flush();
    bool was_ending = false;
    loop_.run([&] {
        was_ending = std::exchange(is_ending_, true);
        if (!was_ending) channel_.send_to_neighbours(Kind::end, std::to_string(exit_code));
    });
    // The watchdog is already reporting, and will end the process.
    while (was_ending) std::this_thread::sleep_for(1h);
}

std::future<int> Watchdog::expect_exit_code() {
    std::future<int> exit_code;
    loop_.run([&] { exit_code = exit_code_.emplace().get_future(); });
    return exit_code;
}

void Watchdog::set_coordinated(bool is_coordinated) {
    loop_.run([&] {
        is_coordinated_ = is_coordinated;
        note_process_0_alive();
    });
}

void Watchdog::exclude(const std::vector<int>& processes) {
    loop_.run([&] { excused_.insert(processes.begin(), processes.end()); });
}

void Watchdog::exit_if_isolated() {
    progress_.enter("checking whether the other hosts are reachable",
                    std::numeric_limits<float>::max());  // a roll call always ends
    std::future<void> passed;
    loop_.run([&] {
        passed = roll_call_passed_.emplace().get_future();
        take_roll_call();
    });
    passed.get();
}

void Watchdog::end_job(int exit_code) {
    loop_.run([&] {
        if (!std::exchange(is_ending_, true)) end_all_processes(exit_code);
    });
    while (true) std::this_thread::sleep_for(1h);
}

bool Watchdog::is_stuck() const { return status().is_overdue(); }

void Watchdog::ping_process_0() {
    note_process_0_alive();
    loop_.request(channel_.addresses()[0], Kind::call, "", answer_timeout,
                  [this](const Reply& reply) { lost_process_0_ = reply.outcome != Reply::Outcome::answered; });
}

void Watchdog::tick() {
    loop_.after(tick_period, [this] { tick(); });
    if (is_ending_) return;
    const auto now = Clock::now();
    if (options_.ends_itself_if_stopped) arm_kill_timer();

    // Time spent suspended is not time without progress.
    if (const auto gap = now - std::exchange(last_tick_, now); gap > 1s) last_progress_ += gap;
    was_writing_ = options_.is_writing();
    const Position position = progress_.read().first;
    if (position.step != last_position_.step || position.iteration != last_position_.iteration) last_progress_ = now;
    if (progress_.take_keep_alive() || options_.output.is_waiting_for_reader()) last_progress_ = now;
    last_progress_ = std::min(last_progress_, now);
    last_position_ = position;

    const bool process_0_is_overdue = timeout_s() > 0 && now - last_heard_from_process_0_ >= Seconds(timeout_s());
    if (is_coordinated_ && options_.process != 0 && process_0_is_overdue) ping_process_0();

    if (!needs_roll_call()) return roll_call_needed_since_.reset();
    if (!roll_call_needed_since_) roll_call_needed_since_ = now;
    if (is_taking_roll_call_ || now < quiet_until_) return;
    if (options_.process != 0 && !is_standby() && now - *roll_call_needed_since_ < follower_delay) return;
    request_roll_call();
}

double Watchdog::timeout_s() const { return have_all_arrived_ ? options_.timeout_s : options_.start_timeout_s; }

void Watchdog::arm_kill_timer() const { kill_timer_.set(timeout_s() > 0 ? timeout_s() + kill_after_s : 0); }

void Watchdog::on_signal(int signal) {
    if (signal == SIGTSTP) {
        // Ctrl-Z and Slurm's suspend stop the whole job on purpose.
        kill_timer_.set(0);
        raise(SIGSTOP);
        return;
    }
    if (own_.signal == 0) quiet_until_ = {};
    own_.signal = signal;
    announce_ending();
    // A launcher's SIGKILL may follow within a third of a second, so do not wait for the next tick.
    if (options_.process == 0) take_roll_call();
}

void Watchdog::announce_ending() {
    if (!is_job_ending_.exchange(true)) channel_.send_to_neighbours(Kind::ending, "");
}

void Watchdog::on_message(net::Link& link, Kind kind, const std::string& body) {
    if (kind == Kind::ending) announce_ending();
    if (kind == Kind::call || kind == Kind::request_roll_call) link.send(Kind::answer, encode(status()));
    if (kind == Kind::request_roll_call) take_roll_call();
    if (kind == Kind::call && !is_standby()) quiet_until_ = Clock::now() + answer_timeout;

    const auto code = to_number<std::uint8_t>(body);
    if (kind != Kind::end || !code || std::exchange(is_ending_, true)) return;
    channel_.send_to_neighbours(Kind::end, body);
    if (exit_code_) exit_code_->set_value(*code);
    // A process that expects the exit code returns from `main` by itself, unless it gets stuck on the way.
    loop_.after(exit_code_ ? 3s : 20ms, [code] { std::_Exit(*code); });
}

Status Watchdog::status() const {
    Status status = own_;
    const auto [position, extra_timeout_s] = progress_.read();
    const bool has_moved = position.step != last_position_.step || position.iteration != last_position_.iteration;
    status.position = position;
    status.ranks_with_wrong_data = progress_.ranks_with_wrong_data();
    status.stalls = progress_.stalls();
    status.stalls.resize(std::min(status.stalls.size(), max_own_stalls));
    status.idle_s = has_moved ? 0 : Seconds(last_tick_ - last_progress_).count();
    status.allowed_s = timeout_s() > 0 ? timeout_s() + extra_timeout_s : 0;
    if (was_writing_ && status.is_overdue() && position.stage == Position::testing) {
        status.position = {.step = position.step, .phase = "writing a file", .stage = Position::ending};
    }
    return status;
}

// This ignores the step's extra timeout, because a process in a long step can still answer a roll call.
bool Watchdog::needs_roll_call() const {
    if (own_.signal != 0 || !own_.failure.empty()) return true;
    if (is_coordinated_) return options_.process == 0 ? is_stuck() : lost_process_0_;
    return (lost_neighbour_ && channel_.is_formed()) || (timeout_s() > 0 && status().idle_s >= timeout_s());
}

bool Watchdog::is_standby() const {
    return channel_.is_formed() ? std::ranges::count(standbys_in(channel_.addresses()), options_.process) > 0
                                : options_.process == 0;
}

void Watchdog::request_roll_call() {
    std::vector<int> standbys = standbys_in(channel_.addresses());
    std::erase(standbys, options_.process);
    if (is_standby() || standbys.empty()) take_roll_call();
    if (standbys.empty()) return;

    quiet_until_ = Clock::now() + (is_standby() ? Clock::duration(answer_timeout) : quiet_period);
    const auto unanswered = std::make_shared<std::size_t>(standbys.size());
    for (const int standby : standbys) {
        loop_.request(channel_.addresses()[standby], Kind::request_roll_call, "", request_timeout,
                      [this, unanswered](const Reply& reply) {
                          if (reply.outcome != Reply::Outcome::answered && --*unanswered == 0 && !is_standby())
                              take_roll_call();
                      });
    }
}

void Watchdog::take_roll_call() {
    if (is_ending_ || std::exchange(is_taking_roll_call_, true)) return;
    const auto roll =
        std::make_shared<RollCall>(RollCall{options_.process, std::vector<Answer>(options_.processes), ranks_});
    const auto waiting = std::make_shared<int>(2);
    const auto finish_one = [this, roll, waiting] {
        if (--*waiting > 0) return;
        roll->answers[roll->caller] = {Presence::present, net::local_hostname(), status()};
        act_on(*roll);
        is_taking_roll_call_ = false;
    };
    const auto note = [this, roll](int process, const Reply& reply) {
        roll->answers[process] = answer_in(reply, channel_.addresses()[process].host);
    };

    loop_.after(min_roll_call_time, finish_one);
    // When the job is being ended from outside, a process that has already exited is not at fault.
    if (own_.signal != 0 && options_.process == 0 && !lost_neighbour_) return finish_one();
    std::vector<net::Address> addresses = channel_.addresses();
    for (const int process : excused_) addresses[process].port = 0;
    query_all(loop_, addresses, options_.process, {Kind::call, "", answer_timeout, note, finish_one});
}

void Watchdog::act_on(const RollCall& roll) {
    if (is_ending_) return;
    const int signal = ending_signal(roll);
    const bool is_starting =
        !have_all_arrived_ && !channel_.is_formed() && !channel_.addresses().empty() && roll.caller == 0;
    std::vector<Finding> findings;
    if (is_starting && signal == 0 && own_.failure.empty()) {
        // Any overdue process counts, since the one that started first times out first.
        if (std::ranges::any_of(roll.answers, &Status::is_overdue, &Answer::status)) findings = judge_arrivals();
    } else {
        findings = is_coordinated_ ? judge_coordinated_roll_call(roll) : judge_roll_call(roll);
    }
    // Process 0 may be continuing without this process, which therefore must not write findings or files of its own.
    if (is_coordinated_ && caller_lost_process_0(roll)) std::_Exit(exit_code(Verdict::hung));
    if (findings.empty()) {
        if (roll_call_passed_) std::exchange(roll_call_passed_, std::nullopt)->set_value();
        lost_neighbour_ = lost_process_0_ = false;
        quiet_until_ = Clock::now() + 1s;
        return;
    }

    if (options_.verdict_so_far() != Verdict::corrupt)
        std::ranges::move(judge_unreported_data(roll), std::back_inserter(findings));

    // The first process in this order that answers is the one to report. Standbys come first because only they have the
    // rows.
    const auto is_present = [&](int process) { return roll.answers[process].presence == Presence::present; };
    std::vector<int> order = standbys_in(channel_.addresses());
    for (int process = 0; process <= roll.caller; ++process) order.push_back(process);
    if (*std::ranges::find_if(order, is_present) != roll.caller) {
        quiet_until_ = Clock::now() + report_timeout;
        return;
    }

    is_ending_ = true;
    announce_ending();
    kill_timer_.set(2 * kill_after_s);
    if (!channel_.is_formed() && roll.caller != 0) return end_alone(findings, signal);
    loop_.after(caller_is_isolated(roll) ? isolated_report_delay : 0s,
                [this, findings, signal] { report(findings, signal); });
}

// Without a side channel this process cannot ask the others. After start-up, it assumes that process 0 gives the
// verdict.
void Watchdog::end_alone(const std::vector<Finding>& findings, int signal) {
    const bool has_own_failure = !own_.failure.empty() && !own_.is_peer_failure;
    const bool reports = has_own_failure || (options_.reports_if_alone && own_.failure.empty());
    // A launcher ends the job when one process exits, so process 0 gets time to report.
    loop_.after(has_own_failure ? 0s : 2s, [this, findings, signal, reports] {
        if (reports && !have_all_arrived_) return report(findings, signal);
        if (reports) options_.output.print_error(lines_of("error: ", findings));
        options_.output.flush_within(flush_timeout);
        std::_Exit(exit_code(verdict_of(findings), signal));
    });
}

std::vector<Finding> Watchdog::judge_arrivals() const {
    std::vector<int> missing;
    std::map<std::string, int> arrivals;
    for (int process = 0; process < options_.processes; ++process) {
        const net::Address& address = channel_.addresses()[process];
        if (address.port == 0) {
            missing.push_back(process);
        } else {
            ++arrivals[address.host];
        }
    }
    return {judge_missing(missing, arrivals, options_.hosts, options_.start_timeout_s)};
}

void Watchdog::report(const std::vector<Finding>& findings, int signal) {
    // The run is stored on another thread, so that this one still answers and can end the job if the file system hangs.
    const auto is_done = std::make_shared<bool>(false);
    std::thread([this, findings, signal, is_done] {
        const int code = options_.finish_run(findings, signal);
        loop_.post([this, code, is_done] {
            if (!std::exchange(*is_done, true)) end_all_processes(code);
        });
    }).detach();

    loop_.after(report_timeout, [this, findings, signal, is_done] {
        if (std::exchange(*is_done, true)) return;
        const Verdict verdict = std::max(verdict_of(findings), options_.verdict_so_far());
        options_.output.print(
            fmt::format("# Verdict: {}\n{}# Note: storing the run took too long. Run `rollcall recover` to store the "
                        "rows and findings that were logged.\n",
                        name_of(verdict), lines_of("# Finding: ", findings)));
        end_all_processes(exit_code(verdict, signal));
    });
}

void Watchdog::end_all_processes(int exit_code) {
    options_.output.flush_within(flush_timeout);
    // The code is also sent directly to each process, because the tree may be broken. A stopped process reads it on
    // resuming.
    const std::string code = std::to_string(exit_code);
    const auto exit = [exit_code] { std::_Exit(exit_code); };
    channel_.send_to_neighbours(Kind::end, code);
    query_all(loop_, channel_.addresses(), options_.process, {Kind::end, code, 300ms, [](int, const Reply&) {}, exit});
    loop_.after(is_coordinated_ ? coordinated_exit_timeout : exit_timeout, exit);
}

}  // namespace rollcall
