#!/usr/bin/env bash
# Runs tests of $BUILD/sanitize, which is built with AddressSanitizer and UndefinedBehaviorSanitizer.
# They are those that match $TESTS, or by default those that sanitized-tests.txt lists.
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"

export BUILD=$BUILD/sanitize

# No verdict has this exit code, so a test that expects a failure cannot mistake a sanitizer's report for it.
exit_code=99
# The MPI shim is preloaded ahead of ASan, and the CUDA driver maps memory into ASan's shadow gap.
export ASAN_OPTIONS=exitcode=$exit_code:verify_asan_link_order=0:protect_shadow_gap=0
# GCC 12's leak check can misjudge the size of a plugin's thread-local block, and crash on it.
ASAN_OPTIONS+=:intercept_tls_get_addr=0
export UBSAN_OPTIONS=exitcode=$exit_code:print_stacktrace=1
export LSAN_OPTIONS="suppressions='$PWD/scripts/leaks.supp':print_suppressions=0"

# Open MPI has no frame pointers, and the unwinder that needs none adds seconds to each start. So only the direct caller
# of malloc is recorded, and leaks.supp matches that caller.
ASAN_OPTIONS+=:malloc_context_size=2

# Prints the tests of sanitized-tests.txt as one regular expression. A line that matches no test is an error, so that
# renaming a test cannot silently remove it.
chosen_tests() {
    local names patterns pattern
    names=$(ctest --test-dir "$BUILD" --show-only | sed -n 's/^ *Test *#[0-9]*: //p')
    mapfile -t patterns < <(sed '/^#/d; /^$/d; s/\./\\./g; s/^/^/' scripts/sanitized-tests.txt)
    if [[ $(build_fact cuda) == ON ]]; then
        for pattern in "${patterns[@]}"; do
            grep -q "$pattern" <<<"$names" || die "no test matches $pattern. Correct scripts/sanitized-tests.txt."
        done
    fi
    (IFS='|' && echo "${patterns[*]}")
}
TESTS=${TESTS:-$(chosen_tests)}
export TESTS

# With symbols, every process would load those of all its libraries to match the leaks, which takes most of a test's
# time. So only the tests that fail are run again with symbols, for their reports.
ASAN_OPTIONS+=:symbolize=0 scripts/test.sh --label-exclude '^(large|bundle|install|setup|cluster|browser|aws|docs)$' && exit
note "Running the failed tests again, with symbols."
scripts/test.sh --rerun-failed || true
die "tests failed under the sanitizers."
