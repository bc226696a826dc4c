#pragma once

namespace rollcall {

/// The `main` of every test program. `test` is such as `allreduce`, and `name` such as `allreduce_test`.
int test_main(const char* test, const char* name, int argc, char** argv);

}  // namespace rollcall
