#pragma once

#include <hdf5.h>

#include <string>
#include <utility>

namespace rollcall::store {

/// Call before any other use of HDF5 on a thread.
void prepare_hdf5();

/// Why the latest HDF5 call failed.
struct Hdf5Error {
    hid_t kind = -1;  ///< an H5E_ minor code
    std::string text;
};
Hdf5Error last_hdf5_error();

[[noreturn]] void fail_in_hdf5();
[[noreturn]] void fail_as_damaged(const std::string& evidence);

/// The file descriptor that HDF5 has open for `file`.
int descriptor_of(hid_t file);

/// Passes on what an HDF5 call returned, or throws Failure.
template <class Result>
Result checked(Result result) {
    if (result < 0) fail_in_hdf5();
    return result;
}

/// Owns an HDF5 identifier of any kind.
class Handle {
public:
    /// Takes what an HDF5 call returned, or throws Failure.
    explicit Handle(hid_t id) : id_(checked(id)) {}
    ~Handle() {
        if (id_ >= 0) H5Idec_ref(id_);
    }
    Handle(Handle&& other) noexcept : id_(std::exchange(other.id_, -1)) {}
    Handle& operator=(Handle&& other) noexcept {
        std::swap(id_, other.id_);
        return *this;
    }

    operator hid_t() const { return id_; }

    /// Unlike the destructor, throws Failure: closing a file is what writes most of it.
    void close() { checked(H5Idec_ref(std::exchange(id_, -1))); }

private:
    hid_t id_;
};

}  // namespace rollcall::store
