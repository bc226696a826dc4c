#!/usr/bin/env bash
# The self-check must not take a program's word for it. Here a script plays the program and mpirun.
# shellcheck source=tests/setup/expect.sh
source "$(dirname "$0")/../setup/expect.sh"

set_up() {
    mkdir bin lib
    touch lib/libnccl.so.2
    cat >bin/mpirun <<'END'
#!/bin/bash
RANKS=${STARTED_RANKS:-$2} exec "${@:3}"
END
    cat >bin/allreduce_test <<'END'
#!/bin/bash
echo "# Back end: ${BACKEND:-nccl}"
seq -f '#  Rank  %g Group  0 Pid 1 on host device  0 [0000:01:00] GPU' 1 "${RANKS:-1}"
echo "${ROW-1024 256 float sum -1}"
echo "# Verdict: ${VERDICT:-PASS}"
exit "${STATUS:-0}"
END
    chmod +x bin/*
}

selfcheck() { env NCCL_HOME="$PWD" LD_LIBRARY_PATH= "$@" "$source_dir/jobs/gpu_selfcheck.sh" --bin bin allreduce; }

test_a_sound_run_passes_with_the_nccl_of_nccl_home() {
    expect_exit 0 selfcheck
    expect_output "^NCCL: +$PWD/lib/"
}

test_too_few_ranks_fail() {
    expect_exit 1 selfcheck STARTED_RANKS=1
    expect_output 'ran on 1 ranks'
}

test_another_back_end_fails() { expect_exit 1 selfcheck BACKEND=mpi; }

test_an_empty_table_fails() { expect_exit 1 selfcheck ROW=; }

test_a_skip_fails() { expect_exit 1 selfcheck VERDICT=SKIPPED; }

test_a_crash_after_the_verdict_fails() { expect_exit 1 selfcheck STATUS=139; }

test_slow_kernels_are_shown_and_failing_ones_fail() {
    local command=(env NCCL_HOME="$PWD" "$source_dir/jobs/gpu_selfcheck.sh" --bin bin kernels)
    printf '#!/bin/sh\necho "worst: 0.5: MISSED"; exit 1\n' | install /dev/stdin bin/gpu_kernel_bench
    expect_exit 0 "${command[@]}"
    expect_output '^kernels .* worst: 0.5: MISSED$'
    printf '#!/bin/sh\necho "error: wrong data"; exit 4\n' | install /dev/stdin bin/gpu_kernel_bench
    expect_exit 1 "${command[@]}"
}

test_bad_arguments_are_refused() {
    local arguments
    for arguments in --out --time-limit=5 "--step-limit 0" "--time-limit soon" "--bin lib" reduce_scatter; do
        read -ra arguments <<<"$arguments"
        expect_exit 2 "$source_dir/jobs/gpu_selfcheck.sh" "${arguments[@]}"
    done
}

run_tests
