#pragma once

namespace rollcall {

/// The whole of a collective's program. Returns its exit code.
int collective_main(const char* collective, const char* program, int argc, char** argv);

}  // namespace rollcall
