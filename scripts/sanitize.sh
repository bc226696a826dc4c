#!/usr/bin/env bash
# Builds $BUILD/sanitize with AddressSanitizer and UndefinedBehaviorSanitizer, and runs its tests.
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"

export BUILD=$BUILD/sanitize PRESET=sanitize
scripts/build.sh tests

# No verdict has this exit code, so a test that expects a failure cannot mistake a sanitizer's for it.
exit_code=99
# The MPI shim is preloaded ahead of ASan, and the CUDA driver maps memory into ASan's shadow gap.
export ASAN_OPTIONS=exitcode=$exit_code:verify_asan_link_order=0:protect_shadow_gap=0
export UBSAN_OPTIONS=exitcode=$exit_code:print_stacktrace=1
export LSAN_OPTIONS="suppressions='$PWD/scripts/leaks.supp':print_suppressions=0"

# Open MPI has no frame pointers and unloads its plugins, so only the slow unwinder reaches a frame that can be
# suppressed. Unit tests are spared it: they start no MPI, and allocate far more.
status=0 left_out='large|bundle|setup|cluster'
if [[ -z ${TESTS:-} ]]; then
    scripts/test.sh --label-regex '^unit$' --label-exclude "^($left_out)$" || status=1
    left_out+='|unit'
fi
ASAN_OPTIONS+=:fast_unwind_on_malloc=0 scripts/test.sh --label-exclude "^($left_out)$" || status=1
exit "$status"
