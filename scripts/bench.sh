#!/usr/bin/env bash
# Runs the benchmarks of the kernels, the store, a year of checks, a large job's dumps, the search for faults, tuning, large jobs and verified times, and the comparison with $PEER if that is given. Fails if any target is missed.
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"

unset MAKEFLAGS MAKELEVEL MFLAGS
scripts/configure.sh tests
cmake --build "$BUILD" --parallel "$JOBS" --target product kernel_bench store_bench history_bench logs_bench fabric_bench group_bench burn_bench hang_bench tuning_bench scale_bench

status=0
"$BUILD/tests/bench/kernel_bench" || status=1
"$BUILD/tests/bench/store_bench" "$BUILD/bin/rollcall" "$BUILD" || status=1
"$BUILD/tests/bench/history_bench" "$BUILD/bin/rollcall" "$BUILD" || status=1
"$BUILD/tests/bench/logs_bench" "$BUILD/bin/rollcall" "$BUILD" || status=1
"$BUILD/tests/bench/fabric_bench" 1000 4 6 16 64 || status=1
"$BUILD/tests/bench/group_bench" 1000 4 6 16 63 || status=1
"$BUILD/tests/bench/burn_bench" 1000 1 8 64 || status=1
"$BUILD/tests/bench/hang_bench" 1000 2000001 || status=1
"$BUILD/tests/bench/tuning_bench" 2000 900001 || status=1
"$BUILD/tests/bench/scale_bench" "$BUILD" || status=1
allow_local_mpi
tests/bench/verified_times.sh "$BUILD" || status=1
if [[ -n ${PEER:-} ]]; then
    tests/bench/peer.sh "$BUILD" "$PEER" || status=1
else
    note "No peer was compared. To add that: make bench PEER=/path/to/osu_allreduce"
fi
exit "$status"
