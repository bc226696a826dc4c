#include "entry.hpp"

int main(int argc, char** argv) { return rollcall::test_main(ROLLCALL_TEST, ROLLCALL_PROGRAM, argc, argv); }
