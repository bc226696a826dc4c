#include "core/output_queue.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>

#include "core/write_all.hpp"

namespace rollcall {

struct OutputQueue::State : std::enable_shared_from_this<State> {
    /// The largest pipe buffer that Linux allows an unprivileged user.
    static constexpr int largest_pipe_bytes = 1 << 20;
    /// A full queue and the verdict must fit in that buffer together.
    static constexpr std::size_t full_bytes = largest_pipe_bytes / 2;
    static constexpr std::chrono::milliseconds write_timeout{100};

    struct Entry {
        int descriptor;
        std::string text;
    };

    void add(int descriptor, std::string text) {
        if (text.empty()) return;
        std::unique_lock lock(mutex);
        // Detached, since it may be inside a write when the process exits.
        if (!has_writer) std::thread([self = shared_from_this()] { self->write_entries(); }).detach();
        has_writer = true;
        const bool reader_keeps_up = bytes == 0;
        bytes += text.size();
        entries.push_back({descriptor, std::move(text)});
        changed.notify_all();
        // Waiting keeps the write out of the next timed loop, and ensures that a crash does not lose the text.
        if (reader_keeps_up) changed.wait_for(lock, write_timeout, [&] { return bytes == 0; });
    }

    [[noreturn]] void write_entries() {
        for (std::unique_lock lock(mutex);; changed.notify_all()) {
            changed.wait(lock, [&] { return !entries.empty(); });
            const Entry entry = std::move(entries.front());
            entries.pop_front();
            lock.unlock();
            const bool is_unread = !write_all(entry.descriptor, entry.text) && errno == EPIPE;
            if (is_unread && entry.descriptor == STDOUT_FILENO) has_reader = false;
            lock.lock();
            bytes -= entry.text.size();
        }
    }

    void wait_until_at_most(std::size_t max_bytes) {
        if (bytes <= max_bytes) return;
        std::unique_lock lock(mutex);
        ++waiting;
        changed.wait(lock, [&] { return bytes <= max_bytes; });
        --waiting;
    }

    /// A pipe keeps its contents for its reader after this process has exited. On anything else this has no effect.
    void enlarge_pipe() const {
        if (bytes > 0) fcntl(STDOUT_FILENO, F_SETPIPE_SZ, largest_pipe_bytes);
    }

    std::mutex mutex;
    std::condition_variable changed;
    std::deque<Entry> entries;
    bool has_writer = false;
    std::atomic<std::size_t> bytes = 0;  ///< of the entries, and of the one that is being written
    std::atomic<int> waiting = 0;
    std::atomic<bool> has_reader = true;
};

OutputQueue::OutputQueue() : state_(std::make_shared<State>()) {}

void OutputQueue::print(std::string text) const { state_->add(STDOUT_FILENO, std::move(text)); }

void OutputQueue::print_error(std::string text) const { state_->add(STDERR_FILENO, std::move(text)); }

void OutputQueue::wait_for_room() const { state_->wait_until_at_most(State::full_bytes); }

void OutputQueue::flush() const {
    state_->enlarge_pipe();
    state_->wait_until_at_most(0);
}

void OutputQueue::flush_within(std::chrono::milliseconds limit) const {
    state_->enlarge_pipe();
    std::unique_lock lock(state_->mutex);
    state_->changed.wait_for(lock, limit, [&] { return is_empty(); });
}

bool OutputQueue::is_empty() const { return state_->bytes == 0; }

bool OutputQueue::is_waiting_for_reader() const { return state_->waiting > 0; }

bool OutputQueue::has_reader() const { return state_->has_reader; }

}  // namespace rollcall
