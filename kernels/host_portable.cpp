#include "kernels/host_loops.hpp"

namespace rollcall::kernels {

constinit const HostPath portable_path = make_path<16>("portable");

}  // namespace rollcall::kernels
