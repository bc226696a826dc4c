#pragma once

#include <map>
#include <string>
#include <vector>

// Reads the file of calls that the stand-ins write to FAKE_NCCL_TRACE.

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
    /// The calls from the first cudaEventRecord to the last.
    Trace timed() const;

    std::size_t size() const { return calls_.size(); }
    /// The functions' names, without the prefixes `cuda` and `nccl`, joined by spaces.
    std::string functions() const;
    std::vector<std::string> values(const std::string& key) const;

private:
    Trace() = default;

    std::vector<TracedCall> calls_;
};

}  // namespace rollcall::testing
