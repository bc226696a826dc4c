#!/usr/bin/env bash
# check_test.sh BUILD TEST [ARGUMENT...]: rollcall check.
# shellcheck source=tests/cluster/harness.sh
source "$(dirname "$0")/harness.sh"

export FAKE_GPU_VIRTUAL_CLOCK=1 FAKE_GPU_MEMORY=16000000
check=(salloc -N5 --gpus-per-node=2 rollcall check)
lists=(--bad-hosts bad --good-hosts good)
# The load is a twentieth of the limit, and takes real time.
short=(--time-limit 150)

# expect_history 'HOST RUNS BLAMED'...
expect_history() {
    expect_exit 0 rollcall history --format json
    output=$(python3 -c 'import json, sys
for host in json.load(sys.stdin)["hosts"]: print(host["host"], host["runs"], host["blamed"])' <<<"$output" | sort)
    [[ $output == "$(printf '%s\n' "$@")" ]] || fail "this history: $*"
}

# Every flag has its default, and so has the memory of the stand-ins.
test_wrong_sums_and_a_slow_gpu_among_five_hosts() {
    use_own_cluster 5
    unset FAKE_GPU_MEMORY
    FAKE_NCCL_FAULT=omit,host=node02,call=allreduce FAKE_GEMM_FAULT=slow,host=node04,device=1,percent=20 \
        expect_exit 6 on_head "${check[@]}"
    echo "$output"
    expect_output '^Hosts: 3 good, 2 bad, 0 untested$'
    expect_output '^node02 .*allreduce'
    expect_output '^node04 +GPU 1 .*20% slower'
    [[ $(grep -oP 'scontrol update NodeName=\K\S+' <<<"$output" | sort | xargs) == 'node02 node04' ]] || fail "two drain commands"
    expect_history 'node01 1 0' 'node02 1 1' 'node03 1 0' 'node04 1 1' 'node05 1 0'
    expect_exit 0 on_head sinfo -hR
    expect_no_output node
}

# healthy TIMES [FLAG...] checks five healthy hosts that many times.
healthy() {
    local time
    use_own_cluster 5
    for ((time = 1; time <= $1; time++)); do
        SECONDS=0
        expect_exit 0 on_head "${check[@]}" "${lists[@]}" "${@:2}"
        expect_hosts bad
        expect_hosts good node0{1..5}
        echo "check $time of $1 passed in $SECONDS s"
    done
    expect_history node0{1..5}" $1 0"
}

test_five_healthy_hosts_pass() { healthy 1 "${short[@]}"; }

# The launcher cannot tell a dead host from a wrong ssh set-up, so that host is untested and not bad.
test_the_others_go_on_without_a_host_that_ssh_cannot_reach() {
    trap 'minicluster mend node01' EXIT
    minicluster cut node01
    expect_exit 4 on_head rollcall check --hosts 'node[01-04]' "${lists[@]}" "${short[@]}" --reach-timeout 5 \
        -x FAKE_GPU_COUNT=1 -x FAKE_GPU_NETWORK -x FAKE_GPU_MEMORY -x FAKE_GPU_VIRTUAL_CLOCK
    expect_output '^Finding: node01 is untested: .*ssh'
    expect_hosts bad
    expect_hosts good node0{2..4}
}

# Sets $pid to the load test's process on that host, once the load has begun.
is_under_load() {
    pid=$(awk -v host="$1" '$2 == "Rank" && $9 == host { found = $7 } /^# 0:00:0/ { print found; exit }' \
        results.h5.logs/*/*burn* 2>/dev/null) && [[ -n $pid ]]
}

test_a_batch_job_outlives_a_killed_process() {
    local pid
    expect_exit 0 on_head sbatch --parsable --ntasks-per-node=1 --gpus-per-node=1 "$source_dir/jobs/check.sbatch" "${short[@]}"
    job=$output
    within 90 is_under_load node03 || fail "the load to begin"
    kill -KILL "$pid"
    within 200 queue_is_empty || fail "the job to end"
    output=$(cat rollcall-*.out)
    expect_output '^Finding: node03 is untested'
    expect_job_exit 5
    expect_hosts "bad-hosts-$job.txt"
    expect_hosts "good-hosts-$job.txt" node0{1,2,4}
    expect_history 'node01 1 0' 'node02 1 0' 'node03 1 0' 'node04 1 0'
}

run_test "${@:2}"
