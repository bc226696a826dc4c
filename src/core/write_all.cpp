#include "core/write_all.hpp"

#include <poll.h>
#include <unistd.h>

#include <cerrno>

namespace rollcall {

bool write_all(int descriptor, std::string_view bytes) {
    while (!bytes.empty()) {
        const ssize_t written = write(descriptor, bytes.data(), bytes.size());
        if (written < 0 && errno != EINTR && errno != EAGAIN) return false;
        pollfd room{descriptor, POLLOUT, 0};
        if (written < 0) poll(&room, 1, -1);
        if (written > 0) bytes.remove_prefix(written);
    }
    return true;
}

}  // namespace rollcall
