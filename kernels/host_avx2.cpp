#include "kernels/host_loops.hpp"

namespace rollcall::kernels {

constinit const HostPath avx2_path = make_path<32>("avx2");

}  // namespace rollcall::kernels
