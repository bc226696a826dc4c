#include "store/handle.hpp"

#include <fmt/format.h>

#include "core/errors.hpp"
#include "core/text.hpp"

namespace rollcall::store {

void prepare_hdf5() {
    // HDF5's exit handler can crash on a file that failed to close, which would replace the run's exit code.
    H5dont_atexit();
    H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);
}

Hdf5Error last_hdf5_error() {
    const auto keep_innermost = [](unsigned depth, const H5E_error2_t* entry, void* kept) -> herr_t {
        if (depth == 0) *static_cast<Hdf5Error*>(kept) = {entry->min_num, entry->desc != nullptr ? entry->desc : ""};
        return 0;
    };
    Hdf5Error error;
    H5Ewalk2(H5E_DEFAULT, H5E_WALK_UPWARD, keep_innermost, &error);
    return error;
}

void fail_in_hdf5() {
    const Hdf5Error error = last_hdf5_error();
    const std::string evidence = "HDF5: " + one_line(error.text);
    if (error.kind == H5E_WRITEERROR) throw Failure(fmt::format("writing failed ({}). Check the disk", evidence));
    fail_as_damaged(evidence);
}

void fail_as_damaged(const std::string& evidence) {
    throw Failure(
        fmt::format("it is damaged or truncated ({}). Restore it from a copy, or name another results file", evidence));
}

int descriptor_of(hid_t file) {
    void* descriptor = nullptr;
    checked(H5Fget_vfd_handle(file, H5P_DEFAULT, &descriptor));
    return *static_cast<int*>(descriptor);
}

}  // namespace rollcall::store
