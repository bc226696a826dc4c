// `store_check FILE HOSTS NIGHT...` stores a made-up check for each night, for test_large_checks.py.

#include <fmt/format.h>

#include <exception>
#include <string>
#include <utility>

#include "store/check_writer.hpp"
#include "support/made_up_check.hpp"

int main(int argc, char** argv) try {
    using namespace rollcall;
    for (int nth = 3; nth < argc; ++nth) {
        auto made = rollcall::testing::made_up_check(std::stoi(argv[nth]), std::stoi(argv[2]));
        CheckWriter writer(argv[1], made.check);
        for (RunRecord& stage : made.stages) writer.add_stage(std::move(stage));
        writer.publish(made.check);
    }
} catch (const std::exception& error) {
    fmt::print(stderr, "error: {}\n", error.what());
    return 2;
}
