#pragma once

// Turns any struct with a `fields` list into bytes (CBOR) and back. It is slow to compile: include it from source
// files only.

#include <nlohmann/json.hpp>
#include <string>
#include <string_view>
#include <vector>

#include "core/verdict.hpp"

namespace rollcall {

struct IgnoreField {
    void operator()(const char* /*name*/, const auto& /*member*/) const {}
};

template <class T>
concept HasFields = requires(T& value) {
    T::fields(value, IgnoreField{});
};

// A verdict is encoded by name, so that the bytes do not depend on the order of the enumerators.
inline void to_json(nlohmann::json& word, Verdict verdict) { word = name_of(verdict); }
inline void from_json(const nlohmann::json& word, Verdict& verdict) {
    verdict = parse_verdict(word.get<std::string>()).value_or(Verdict::error);
}

}  // namespace rollcall

template <rollcall::HasFields T>
struct nlohmann::adl_serializer<T, void> {
    static void to_json(json& object, const T& value) {
        object = json::object();
        T::fields(value, [&](const char* name, const auto& member) { object[name] = member; });
    }

    // A member that is absent keeps its default, so that bytes from an earlier version still read.
    static void from_json(const json& object, T& value) {
        T::fields(value, [&](const char* name, auto& member) {
            if (const auto found = object.find(name); found != object.end()) found->get_to(member);
        });
    }
};

// A run can have 100,000 records of such a type. One list for each member avoids repeating the members' names.
template <rollcall::HasFields T>
requires T::encodes_by_column struct nlohmann::adl_serializer<std::vector<T>, void> {
    static void to_json(json& object, const std::vector<T>& values) {
        object = json::object();
        for (const T& value : values) {
            T::fields(value, [&](const char* name, const auto& member) { object[name].push_back(member); });
        }
    }

    static void from_json(const json& object, std::vector<T>& values) {
        values.assign(object.empty() ? 0 : object.front().size(), T{});
        for (std::size_t i = 0; i < values.size(); ++i) {
            T::fields(values[i], [&](const char* name, auto& member) {
                if (const auto found = object.find(name); found != object.end()) found->at(i).get_to(member);
            });
        }
    }
};

namespace rollcall {

template <class T>
std::string encode(const T& value) {
    std::string bytes;
    nlohmann::json::to_cbor(nlohmann::json(value), bytes);
    return bytes;
}

/// Throws nlohmann::json::exception when `bytes` is not an encoded T.
template <class T>
T decode(std::string_view bytes) {
    return nlohmann::json::from_cbor(bytes).get<T>();
}

}  // namespace rollcall
