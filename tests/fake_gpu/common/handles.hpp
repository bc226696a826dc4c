#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "common/diagnostics.hpp"

namespace fake_gpu {

/// The live objects of one kind, by the pointer that the caller holds. `Object` gives its `kind`, and the error for
/// an `unknown_handle`.
template <class Object>
class Handles {
public:
    void add(const void* handle, std::shared_ptr<Object> object) {
        const std::scoped_lock lock(mutex_);
        objects_.emplace(handle, std::move(object));
        count_handles(Object::kind, 1);
    }

    std::shared_ptr<Object> at(const void* handle) {
        const std::scoped_lock lock(mutex_);
        return find(handle)->second;
    }

    std::shared_ptr<Object> take(const void* handle) {
        const std::scoped_lock lock(mutex_);
        auto node = objects_.extract(find(handle));
        count_handles(Object::kind, -1);
        return std::move(node.mapped());
    }

    /// The object with the highest handle that is not above `address`, or null.
    std::shared_ptr<Object> at_or_below(const void* address) {
        const std::scoped_lock lock(mutex_);
        const auto above = objects_.upper_bound(address);
        return above == objects_.begin() ? nullptr : std::prev(above)->second;
    }

    std::vector<std::shared_ptr<Object>> all() {
        const std::scoped_lock lock(mutex_);
        std::vector<std::shared_ptr<Object>> found;
        found.reserve(objects_.size());
        for (const auto& entry : objects_) found.push_back(entry.second);
        return found;
    }

private:
    auto find(const void* handle) {
        const auto found = objects_.find(handle);
        require(found != objects_.end(), Object::unknown_handle, "{} is no live {}", handle, Object::kind);
        return found;
    }

    std::mutex mutex_;
    std::map<const void*, std::shared_ptr<Object>> objects_;
};

template <class Object>
Handles<Object>& handles() {
    return never_destroyed<Handles<Object>>();
}

}  // namespace fake_gpu
