#!/usr/bin/env bash
# Runs the tests of $BUILD whose names match $TESTS. Arguments go to ctest.
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"

allow_local_mpi
# An interrupted ctest skips its fixtures' clean-up.
if [[ ${CLUSTER_TESTS:-} == yes ]]; then trap 'tests/cluster/fixture.sh "$BUILD" down >/dev/null || true' EXIT; fi
# Many tests mostly wait, so more tests run at once than there are cores.
ctest --test-dir "$BUILD" --parallel $((JOBS * 3 / 2)) --output-on-failure --no-tests=error ${TESTS:+-R "$TESTS"} "$@"
