#!/usr/bin/env bash
# jobs_test.sh BUILD TEST: the templates in jobs/, as they are.
# shellcheck source=tests/cluster/harness.sh
source "$(dirname "$0")/harness.sh"

jobs=$source_dir/jobs
brief=(--size 1K -n 2)
small=(--ntasks-per-node=1 --gpus-per-node=1)

test_one_collective() {
    submit "$jobs/collective.sbatch" alltoall "${brief[@]}"
    expect_output 'starting: alltoall_test'
    expect_pass nccl 16 2
    expect_job_exit 0
    expect_output ' NumCPUs=32 '
}

test_the_suite_runs_every_collective() {
    local name names
    submit "${small[@]}" "$jobs/suite.sbatch" "${brief[@]}"
    mapfile -t names < <(rollcall list | cut -d' ' -f1)
    for name in "${names[@]}"; do expect_output "^$name exited with 0"; done
    expect_stored "${#names[@]}" 'nccl +2 +2 +PASS'
    expect_job_exit 0
}

test_the_suite_goes_on_after_a_failure_and_then_fails() {
    FAKE_NCCL_FAULT=flip,call=allreduce,type=float submit -N3 "${small[@]}" "$jobs/suite.sbatch" "${brief[@]}"
    expect_output '^allreduce_test exited with 6'
    expect_output '^sendrecv_test exited with 0'
    expect_output '^Leaving out hypercube'
    expect_job_exit 6
}

test_the_nightly_array_fills_one_file() {
    submit "${small[@]}" "$jobs/nightly.sbatch" "${brief[@]}"
    ROLLCALL_RESULTS=nightly.h5 expect_stored 5 'nccl +2 +2 +PASS'
    (($(awk '/PASS/ { print $3 }' <<<"$output" | sort -u | wc -l) == 5)) || fail "5 different collectives"
}

test_the_load_test_names_a_gpu_of_another_node() {
    export FAKE_GPU_MEMORY=16000000
    FAKE_GEMM_FAULT=flip,host=node02,after=3,times=1 submit "${small[@]}" "$jobs/burn.sbatch" --duration 1
    expect_verdict CORRUPT
    expect_count 1 '^# Finding: '
    expect_finding 'GPU 0 on node02'
    expect_job_exit 6
}

test_the_search_lists_the_nodes_for_slurm() {
    local drain
    FAKE_NCCL_FAULT=flip,call=recv,host=node03 submit "${small[@]}" "$jobs/fabric.sbatch" "${brief[@]}" --tolerance 99
    expect_verdict CORRUPT
    expect_count 1 'scontrol update'
    drain=$(grep -o 'scontrol update.*' <<<"$output")
    expect_job_exit 6
    [[ $(xargs <"bad-hosts-$job.txt") == node03 ]] || fail "node03 alone to be bad"
    is_idle || fail "nothing to be drained"

    expect_exit 0 on_head srun -N3 --exclude="./bad-hosts-$job.txt" hostname
    [[ $(sort <<<"$output") == "$(<"good-hosts-$job.txt")" ]] || fail "the others to be the good hosts"
    expect_exit 0 on_head sh -c "$drain"
    expect_exit 0 on_head sinfo -hR -o '%N %E'
    expect_output '^node03 .*fabric_test'
    expect_exit 0 on_head scontrol update NodeName=node03 State=RESUME
}

# The fake NCCL cannot cross hosts without NCCL_SOCKET_IFNAME. Its own settings are no concern of the example's.
test_the_mpirun_example_forwards_nccl_settings() {
    mkdir bin
    printf '#!/bin/bash\nFAKE_GPU_NETWORK=1 exec %q "$@"\n' "$build/bin/allgather_test" >bin/allgather_test
    chmod +x bin/allgather_test
    PATH=$PWD/bin:$PATH expect_exit 0 on_head "$jobs/mpirun.sh" "$jobs/hosts.example" allgather "${brief[@]}"
    expect_pass nccl 16 2
}

run_test "${2:?name a test}"
