#pragma once

namespace rollcall {

/// The whole of a test's program. Returns its exit code.
int test_main(const char* test, const char* program, int argc, char** argv);

}  // namespace rollcall
