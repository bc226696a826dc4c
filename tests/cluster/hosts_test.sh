#!/usr/bin/env bash
# hosts_test.sh BUILD TEST: hosts that differ from each other.
# Single quotes keep a variable for the shell that the launcher starts.
# shellcheck disable=SC2016
# shellcheck source=tests/cluster/harness.sh
source "$(dirname "$0")/harness.sh"

two_hosts=(srun -N2 -w 'node[01-02]' --gpus-per-node=8)
brief=(allreduce_test --size 1K -n 2)

expect_refusal_before_nccl_starts() {
    expect_verdict ERROR
    expect_count 1 '^# Finding: '
    ! grep -s CommInit trace || fail "no communicator to be made"
}

test_names_that_look_like_addresses_are_printed_whole() {
    local plugin
    for plugin in none pmix; do
        expect_exit 0 on_head "${two_hosts[@]}" --mpi=$plugin \
            unshare --uts bash -c 'hostname "10.0.0.$((SLURM_NODEID + 1))" && exec "$@"' - "${brief[@]}"
        expect_count 8 '^#  Rank .* on +10\.0\.0\.1 device'
        expect_count 8 '^#  Rank .* on +10\.0\.0\.2 device'
        expect_pass nccl 16 2
        rm results.h5
    done
}

test_a_host_with_7_gpus_makes_the_run_incomplete() {
    expect_exit 3 on_head "${two_hosts[@]}" setting-on node02 FAKE_GPU_COUNT=7 "${brief[@]}"
    expect_verdict INCOMPLETE
    expect_finding 'node02 shows 7 GPUs'
    expect_no_output '^# Finding: .*node01'
    expect_stored 1 'nccl +15 +2 +INCOMPLETE'
}

test_another_nccl_proto_is_an_error() {
    export FAKE_NCCL_TRACE=$PWD/trace NCCL_PROTO=Simple
    expect_exit 4 on_head "${two_hosts[@]}" setting-on node02 NCCL_PROTO=LL128 "${brief[@]}"
    expect_refusal_before_nccl_starts
    expect_finding 'NCCL_PROTO.*Simple.*node01'
    expect_finding 'NCCL_PROTO.*LL128.*node02'
}

test_a_setting_that_mpirun_did_not_forward_is_an_error() {
    expect_exit 4 on_head env NCCL_PROTO=LL128 mpirun -H head,node01 "${forwarded[@]}" -x FAKE_NCCL_TRACE="$PWD/trace" \
        "${brief[@]}"
    expect_refusal_before_nccl_starts
    expect_finding 'mpirun -x NCCL_PROTO.*unset on node01'
}

test_another_nccl_version_is_an_error() {
    export FAKE_NCCL_TRACE=$PWD/trace FAKE_NCCL_VERSION=22703
    expect_exit 4 on_head "${two_hosts[@]}" --mpi=pmix setting-on node02 FAKE_NCCL_VERSION=22105 "${brief[@]}"
    expect_refusal_before_nccl_starts
    expect_finding '2\.27\.3.*node01'
    expect_finding '2\.21\.5.*node02'
    expect_finding '/libnccl\.so'
}

test_a_setting_that_may_differ_only_warns() {
    export FAKE_NCCL_TRACE=$PWD/trace
    expect_exit 0 on_head "${two_hosts[@]}" setting-on node02 NCCL_IB_HCA=mlx5_1 "${brief[@]}"
    expect_output 'NCCL_IB_HCA.*node02'
    expect_pass nccl 16 2
    grep -q CommInit trace || fail "the trace to show a communicator, as the refusals rely on it"
}

test_the_preflight_names_a_host_with_a_bad_gpu() {
    export FAKE_GPU_MEMORY=16000000
    expect_exit 4 on_head "${two_hosts[@]}" setting-on node02 FAKE_NVML_ECC=2@1 preflight_test
    expect_verdict ERROR
    expect_count 1 '^# Finding: '
    expect_finding 'GPU .* on node02: 2 uncorrected ECC errors'
    expect_output '^#   ecc +OK: .*\(on node01\)'
    expect_stored 1 'nccl +16 +2 +ERROR'
}

run_test "${2:?name a test}"
