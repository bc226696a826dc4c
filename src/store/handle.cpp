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
    const bool writing = error.kind == H5E_WRITEERROR;
    throw Failure(fmt::format("{} (HDF5: {}). {}", writing ? "writing failed" : "it is damaged or truncated",
                              one_line(error.text),
                              writing ? "Check the disk" : "Restore it from a copy, or name another results file"));
}

}  // namespace rollcall::store
