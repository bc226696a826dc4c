#!/usr/bin/env bash
# fabric_test.sh BUILD TEST [ARGUMENT...]: the search for a fault, over real links.
# shellcheck source=tests/cluster/harness.sh
source "$(dirname "$0")/harness.sh"

search=(fabric_test --bad-hosts bad --good-hosts good)

# throttled [SLOW_HOST...] searches six hosts at 400 Mbit/s, but for those at 100. The cluster must have six.
throttled() {
    local host good=()
    for host in node0{1..6}; do
        if [[ " $* " == *" $host "* ]]; then
            minicluster throttle "$host" 100mbit
        else
            minicluster throttle "$host" 400mbit
            good+=("$host")
        fi
    done
    expect_exit $(($# > 0)) on_head srun -N6 --mpi=pmix "${search[@]}" --backend mpi --size 2M
    grep -E '^# +([0-9]+ +rails|Finding:|Verdict:) ' <<<"$output"
    expect_count $# '^# Finding: '
    for host; do expect_finding "host $host .* is [0-9]*% slower than its peers"; done
    expect_hosts bad "$@"
    expect_hosts good "${good[@]}"
}

test_two_slow_hosts_of_six_are_named() {
    use_own_cluster 6
    throttled node02 node05
}

# expect_faults_in_collectives COMMAND...: node02 gives wrong sums in allreduce, and node05 hangs in alltoall.
expect_faults_in_collectives() {
    expect_exit 6 on_head "$@"
    expect_count 0 '^# +[0-9]+ +(within|rails) .* [1-9][0-9]* +([0-9]+ +){0,3}node'
    expect_count 2 '^# Finding: '
    expect_finding 'node02.*allreduce'
    expect_finding 'node05.*alltoall'
    expect_count 0 '^# Finding: .*node0[1346]'
    expect_hosts bad node02 node05
    expect_hosts good node01 node03 node04 node06
}

test_hosts_that_fail_only_in_a_collective_are_named() {
    use_own_cluster 6
    FAKE_GPU_VIRTUAL_CLOCK=1 FAKE_NCCL_DELAY_US=100 \
        FAKE_NCCL_FAULT=omit,host=node02,call=allreduce+hang,host=node05,call=alltoall \
        expect_faults_in_collectives srun -N6 --gpus-per-node=2 "${search[@]}" -g 2 --size 4K -n 3 -T 4
    rm bad good
    MPI_SHIM_FAULT='wrong-sums 1 allreduce + lose-sends 4 alltoall' \
        expect_faults_in_collectives srun -N6 --mpi=pmix env LD_PRELOAD="$build/tests/system/libmpi_shim.so" \
        "${search[@]}" --backend mpi --size 4K -n 3 -T 4 --tolerance 99
}

# lose kill|stop|cut HOST LAUNCHER...: one of four hosts is lost in the first round along the rails.
lose() {
    local pid workers
    FAKE_GPU_VIRTUAL_CLOCK=1 FAKE_NCCL_DELAY_US=100 FAKE_NCCL_FAULT=hang,host=$2,peers=remote,once=$PWD/struck \
        start "${@:3}" "${search[@]}" -g 2 --size 4K -T 5
    within 90 test -d struck || fail_with_log "a round along the rails"
    pid=$(awk -v host="$2" '$2 == "Rank" && $9 == host { print $7; exit }' log)
    read -ra workers <"/proc/$pid/task/$pid/children"
    ((${#workers[@]} == 2)) || fail_with_log "two workers"
    if [[ $1 == cut ]]; then minicluster cut "$2"; else kill -s "${1^^}" "$pid"; fi
    within 90 grep -q '^# Collective test concluded' log || fail_with_log "a verdict"
    output=$(<log)
    expect_verdict HUNG
    expect_count 1 '^# Finding: '
    expect_finding "$2 was lost"
    expect_hosts bad "$2"
    (($(wc -l <good) == 3)) || fail "3 good hosts"
    within 30 have_ended "${workers[@]}" || fail "the workers to die with their parent"
    [[ $1 == cut ]] || within 30 have_ended "$launcher" || fail "the launcher to end"
}

test_the_search_outlives_a_killed_host() { lose kill node03 srun -N4 --gpus-per-node=2; }

if [[ $2 == test_* ]]; then run_test "${@:2}"; else cd "$scratch" && "${@:2}"; fi
