#pragma once

#include <chrono>
#include <memory>
#include <string>

namespace rollcall {

/// Writes this process's standard output and error, in order, from a separate thread, so that a paused reader blocks no
/// other thread. Copies share one queue, and any thread may use it.
class OutputQueue {
public:
    OutputQueue();

    /// Each text goes out in one write where it can, so that another process's line cannot land inside it. These calls
    /// block for 100 ms at most.
    void print(std::string text) const;
    void print_error(std::string text) const;

    /// Waits while the queue is full. Code whose output is unbounded must call this, with no lock held.
    void wait_for_room() const;
    /// Waits until all is written, or the reader has gone.
    void flush() const;
    void flush_within(std::chrono::milliseconds limit) const;

    // These take no lock, so a signal handler may call them.
    bool is_empty() const;
    /// Whether some thread is inside `wait_for_room` or `flush`.
    bool is_waiting_for_reader() const;
    /// False once a write to the standard output has found its reader gone.
    bool has_reader() const;

private:
    struct State;
    std::shared_ptr<State> state_;
};

}  // namespace rollcall
