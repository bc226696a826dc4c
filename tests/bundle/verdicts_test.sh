#!/usr/bin/env bash
# The self-check must check a program's output, not only its exit code. Here a script replaces the program and mpirun.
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
echo "# Verified ${VERIFIED:-44} of 44 calls."
echo "# Verdict: ${VERDICT:-PASS}"
exit "${STATUS:-0}"
END
    chmod +x bin/*
}

selfcheck() { env NCCL_HOME="$PWD" LD_LIBRARY_PATH= "$@" "$source_dir/jobs/gpu_selfcheck.sh" --bin bin allreduce; }

test_a_healthy_run_passes_with_the_nccl_of_nccl_home() {
    expect_exit 0 selfcheck
    expect_output "^NCCL: +$PWD/lib/"
}

test_the_programs_get_the_cublas_of_cuda_home_and_nothing_else_from_there() {
    mkdir -p cuda/lib64
    echo ours | tee cuda/lib64/{libcublasLt.so.12,libcublasLt.so.13,libcudart.so.13} >/dev/null
    install /dev/stdin bin/allreduce_test <<'END'
#!/bin/bash
cd "${LD_LIBRARY_PATH##*:}" && grep . ./* >"$OLDPWD/offered"
END
    expect_exit 1 selfcheck CUDA_HOME="$PWD/cuda"
    expect_exit 0 diff offered <(printf './libcublasLt.so.%s:ours\n' 12 13)
}

test_too_few_ranks_fail() {
    expect_exit 1 selfcheck STARTED_RANKS=1
    expect_output 'ran on 1 ranks'
}

test_another_back_end_fails() { expect_exit 1 selfcheck BACKEND=mpi; }

test_an_empty_table_fails() { expect_exit 1 selfcheck ROW=; }

test_unverified_calls_fail() { expect_exit 1 selfcheck VERIFIED=4; }

test_times_that_differ_from_nccl_tests_are_shown_and_a_failing_program_fails() {
    local command=(env NCCL_HOME="$PWD" "$source_dir/jobs/gpu_selfcheck.sh" --bin bin --nccl-tests bin --out out nccl-tests)
    install /dev/stdin bin/sendrecv_test <<'END'
#!/bin/bash
[[ $* == *"-c 0" ]] && echo "1024 256 float sum -1 19.00" || echo "1024 256 float sum -1 18.00"
echo "2048 512 float sum -1 40.00"
END
    printf '#!/bin/sh\necho "1024 256 float sum -1 20.00"; echo "2048 512 float sum -1 40.00"\n' | install /dev/stdin bin/sendrecv_perf
    expect_exit 0 "${command[@]}"
    expect_output '^sendrecv +nccl-tests .* largest difference: 10.0% at 1024 B: DIFFERS$'
    expect_exit 0 grep -E '^ +1024 +20.00 +18.00 +0.90 +19.00 +0.95$' out/nccl-tests.log
    expect_exit 0 "$source_dir/jobs/compare_with_nccl_tests.sh" bin/sendrecv_perf bin/sendrecv_perf
    printf '#!/bin/sh\nexit 1\n' | install /dev/stdin bin/sendrecv_perf
    expect_exit 1 "${command[@]}"
}

test_a_load_test_needs_every_phase_and_its_telemetry() {
    local command=("$source_dir/jobs/gpu_selfcheck.sh" --bin bin burn) all="compute memory collectives overlap"
    install /dev/stdin bin/burn_test <<'END'
#!/bin/bash
for phase in $PHASES; do echo "#   $phase  bf16  8x8x8  TFLOP/s  700.0  699.0  701.0  -  0  $READINGS"; done
echo "# Verdict: PASS"
END
    expect_exit 0 env NCCL_HOME="$PWD" PHASES="$all" READINGS="694 1700 71" "${command[@]}"
    expect_exit 1 env NCCL_HOME="$PWD" PHASES="${all% *}" READINGS="694 1700 71" "${command[@]}"
    expect_output '^burn +two ranks .* FAILED: the overlap phase did not run$'
    expect_exit 1 env NCCL_HOME="$PWD" PHASES="$all" READINGS="694 1700 -" "${command[@]}"
    expect_output 'FAILED: no power, clock or temperature$'
}

test_the_check_must_list_the_host_and_the_gate_must_say_ok() {
    local command=("$source_dir/jobs/gpu_selfcheck.sh" --bin bin --out out check)
    install /dev/stdin bin/rollcall <<'END'
#!/bin/bash
if [[ $2 == --gate ]]; then echo "$LINE"; else echo "Verdict: PASS" && printf %s "$GOOD" >"${*: -1}"; fi
END
    expect_exit 0 env NCCL_HOME="$PWD" GOOD=n1 LINE="OK: 1 GPU" "${command[@]}"
    expect_exit 1 env NCCL_HOME="$PWD" GOOD= LINE="UNKNOWN: busy" "${command[@]}"
    expect_output '^check +all stages .* FAILED: the host is not listed as good$'
    expect_output '^check +gate .* FAILED: UNKNOWN: busy$'
}

test_a_skip_fails() { expect_exit 1 selfcheck VERDICT=SKIPPED; }

test_a_crash_after_the_verdict_fails() { expect_exit 1 selfcheck STATUS=139; }

test_slow_kernels_are_shown_and_failing_ones_fail() {
    local command=(env NCCL_HOME="$PWD" "$source_dir/jobs/gpu_selfcheck.sh" --bin bin kernels)
    printf '#!/bin/sh\necho "worst: 0.5: MISSED"; echo "worst: 0.97: holds"; exit 1\n' | install /dev/stdin bin/gpu_kernel_bench
    expect_exit 0 "${command[@]}"
    expect_output '^kernels .* worst: 0.5: MISSED; worst: 0.97: holds$'
    printf '#!/bin/sh\necho "worst: 0.5: MISSED"; echo "error: wrong data"; exit 4\n' | install /dev/stdin bin/gpu_kernel_bench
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
