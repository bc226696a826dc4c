#!/usr/bin/env bash
# Runs the tests of $BUILD whose names match $TESTS. Arguments go to ctest.
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"

allow_local_mpi
exec ctest --test-dir "$BUILD" --parallel "$JOBS" --output-on-failure --no-tests=error ${TESTS:+-R "$TESTS"} "$@"
