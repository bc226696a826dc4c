#!/usr/bin/env bash
# gate_test.sh BUILD TEST: jobs/gate/slurm.sh with the real gate, as Slurm calls it.
# shellcheck source=tests/cluster/harness.sh
source "$(dirname "$0")/harness.sh"

# start_gated_cluster LINE...: slurm.conf gets these lines, in which `gate` runs the template.
# node01 is healthy, GPU 1 of node02 is faulty, node03 is busy, and node04 has no rollcall.
start_gated_cluster() {
    mkdir -p installed/bin missing/bin
    ln -s "$build/bin/rollcall" installed/bin
    for prefix in installed missing; do
        cp -r "$source_dir/jobs" "$prefix"
        # shellcheck disable=SC2016
        printf '#!/bin/bash\necho "${*:4}" >>%q/$HOSTNAME.log\n' "$PWD" | install /dev/stdin "$prefix/bin/logger"
    done
    # This adds only the stand-ins to Slurm's environment. A node is tested once for each file NODE.due.
    install /dev/stdin gate <<END
#!/bin/bash
/bin/rm "$PWD/\$HOSTNAME.due" 2>/dev/null || exit 0
export LD_LIBRARY_PATH=${FAKE_GPU_LIBS@Q} FAKE_GPU_COUNT=2 FAKE_GPU_MEMORY=64000000 FAKE_GPU_VIRTUAL_CLOCK=1
export FAKE_GEMM_FAULT=flip,host=node02,device=1 FAKE_ON_HOSTS=node03:FAKE_GPU_BUSY=48000000
[[ \$HOSTNAME == node04 ]] && prefix=missing || prefix=installed
"$PWD/\$prefix/jobs/gate/slurm.sh"
status=\$?
echo "\$status" >"$PWD/\$HOSTNAME.exit"
exit "\$status"
END
    use_own_cluster 4 "${@/%=gate/=$PWD/gate}"
}

gates_have_ended() { for node; do [[ -s $node.exit ]] || return; done; }

await_gates() {
    within 90 gates_have_ended "$@" || fail "the gate to have run on $*"
    output=$(grep . node*.{exit,log} 2>/dev/null)
    rm -f node*.{exit,log}
}

drains_are() {
    output=$(minicluster run sinfo -hN -t drain -o '%N %E' | paste -sd@)
    [[ $output =~ ^$1$ ]]
}

expect_drains() { within 10 drains_are "$1" || fail "these drains: $1"; }

expect_only_the_faulty_node_drained() {
    await_gates node0{1..4}
    expect_count 3 '^node0[134].exit:0$'
    expect_no_output '^node01.log'
    expect_output '^node02.log:exit 1: FAULT: '
    expect_output '^node03.log:exit 3: UNKNOWN: '
    expect_output '^node04.log:exit 127: '
    local line
    line=$(sed -n 's/^node02.log:exit 1: //p' <<<"$output")
    expect_drains 'node02 rollcall: FAULT: GPU 1[^@]*'
    [[ $output == "node02 rollcall: $line" ]] || fail "the reason to be the gate's line: $line"
}

test_a_prolog_keeps_a_job_from_a_faulty_gpu() {
    start_gated_cluster Prolog=gate PrologFlags=Alloc BatchStartTimeout=60
    touch node0{1..4}.due
    on_head srun -N4 --gpus-per-node=2 -o ran.%N true &>log && fail_with_log "the job to fail"
    expect_only_the_faulty_node_drained
    [[ ! -e ran.node02 ]] || fail "the job not to start on node02"

    # The job gets GPU 0, which is healthy.
    expect_exit 0 on_head scontrol update NodeName=node02 State=RESUME
    touch node0{2..4}.due
    expect_exit 0 on_head srun -w 'node[02-04]' --gpus-per-node=1 true
    await_gates node0{2..4}
    expect_no_output '^node02.log'
    expect_drains ''
}

test_an_epilog_drains_and_keeps_an_operators_reason() {
    start_gated_cluster Epilog=gate
    touch node02.due
    expect_exit 0 on_head srun -w node02 --gpus-per-node=2 true
    await_gates node02
    expect_drains 'node02 rollcall: FAULT: GPU 1.*'

    expect_exit 0 on_head scontrol update NodeName=node02 State=RESUME
    touch node02.due
    expect_exit 0 on_head srun -w node02 --gpus-per-node=2 scontrol update NodeName=node02 State=DRAIN Reason='new fan'
    await_gates node02
    expect_output '^node02.exit:1$'
    within 20 queue_is_empty || fail "the job to end"
    expect_drains 'node02 new fan'
}

test_a_health_check_drains_and_never_resumes() {
    start_gated_cluster HealthCheckProgram=gate HealthCheckInterval=2 HealthCheckNodeState=IDLE
    touch node0{1..4}.due
    expect_only_the_faulty_node_drained

    expect_exit 0 on_head scontrol update NodeName='node[01-02]' State=DRAIN Reason='new fan'
    touch node0{1,2}.due
    await_gates node0{1,2}
    expect_drains 'node01 new fan@node02 new fan'
}

run_test "${2:?name a test}"
