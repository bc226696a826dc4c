#pragma once

#include <map>
#include <string>
#include <vector>

// The stand-ins' record of calls, FAKE_NCCL_TRACE.

namespace rollcall::testing {

struct TracedCall {
    std::string function;
    std::map<std::string, std::string> keys;

    const std::string& operator[](const std::string& key) const { return keys.at(key); }
};

class Trace {
public:
    explicit Trace(const std::string& text);

    Trace of(const std::string& function) const;
    Trace where(const std::string& key, const std::string& value) const;
    /// From the first event that is recorded to the last.
    Trace timed() const;

    std::size_t size() const { return calls_.size(); }
    /// Joined by spaces, without their `cuda` and `nccl`.
    std::string functions() const;
    std::vector<std::string> values(const std::string& key) const;

private:
    Trace() = default;

    std::vector<TracedCall> calls_;
};

}  // namespace rollcall::testing
