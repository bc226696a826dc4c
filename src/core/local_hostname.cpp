#include "core/local_hostname.hpp"

#include <sys/utsname.h>

namespace rollcall {

std::string local_hostname() {
    utsname system{};
    uname(&system);
    return system.nodename;
}

}  // namespace rollcall
