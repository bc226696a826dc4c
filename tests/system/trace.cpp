#include "trace.hpp"

#include <algorithm>
#include <sstream>

namespace rollcall::testing {

Trace::Trace(const std::string& text) {
    std::istringstream lines(text);
    for (std::string line, word; std::getline(lines, line);) {
        std::istringstream words(line);
        TracedCall& call = calls_.emplace_back();
        words >> call.keys["pid"] >> call.function;
        while (words >> word) call.keys[word.substr(0, word.find('='))] = word.substr(word.find('=') + 1);
    }
}

Trace Trace::of(const std::string& function) const {
    Trace some = *this;
    std::erase_if(some.calls_, [&](const TracedCall& call) { return call.function != function; });
    return some;
}

Trace Trace::where(const std::string& key, const std::string& value) const {
    Trace some = *this;
    std::erase_if(some.calls_, [&](const TracedCall& call) { return !call.keys.contains(key) || call[key] != value; });
    return some;
}

Trace Trace::timed() const {
    const auto is_event = [](const TracedCall& call) { return call.function == "cudaEventRecord"; };
    Trace some;
    some.calls_.assign(std::ranges::find_if(calls_, is_event), calls_.end());
    while (!some.calls_.empty() && !is_event(some.calls_.back())) some.calls_.pop_back();
    return some;
}

std::string Trace::functions() const {
    std::string text;
    for (const TracedCall& call : calls_) text += (text.empty() ? "" : " ") + call.function.substr(4);
    return text;
}

std::vector<std::string> Trace::values(const std::string& key) const {
    std::vector<std::string> found;
    found.reserve(calls_.size());
    for (const TracedCall& call : calls_) found.push_back(call[key]);
    return found;
}

}  // namespace rollcall::testing
