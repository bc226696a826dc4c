#!/usr/bin/env bash
# hang_test.sh BUILD stop|kill|cut RANK nccl|mpi srun|srun_hosts|pmix|mpirun
# Stops, kills or cuts off one of 6 ranks on 3 hosts during a sweep. The job must end in time, name only that rank or
# host, and keep its rows.
# shellcheck source=tests/cluster/harness.sh
source "$(dirname "$0")/harness.sh"

fault=${2:?} victim=${3:?} backend=${4:?} launched_by=${5:?}
timeout_s=3
allowed_s=$((timeout_s + 10))

start_sweep() {
    local launch
    case $launched_by in
        srun) launch=(srun -N3 --ntasks-per-node=2 --gpus-per-node=2) ;;
        srun_hosts) launch=(srun -N3 --gpus-per-node=2) ;;
        pmix) launch=(srun -N3 --ntasks-per-node=2 --gpus-per-node=2 --mpi=pmix) ;;
        mpirun) launch=(mpirun -H 'node01:2,node02:2,node03:2' "${forwarded[@]}") ;;
        *) fail "a launcher, not $launched_by" ;;
    esac
    start "${launch[@]}" allreduce_test --backend "$backend" -b 8 -e 128K -i 8 -T "$timeout_s"
    await_rows
}

# Prints RANK PID HOST for each rank.
list_ranks() { awk '$2 == "Rank" && $6 == "Pid" { print $3, $7, $9 }' log; }

inject_fault() {
    read -r _ pid host < <(list_ranks | grep "^$victim ") || fail_with_log "rank $victim in the header"
    case $fault in
        stop | kill) kill -s "${fault^^}" "$pid" ;;
        cut) minicluster cut "$host" ;;
        *) false ;;
    esac || fail "to $fault rank $victim"
    fault_ms=$(now_ms)
}

has_verdict() { grep -q '^# Verdict: ' log; }

# in_time WHAT COMMAND...
in_time() {
    retry_until $((fault_ms + allowed_s * 1000)) "${@:2}" || fail_with_log "$1 within $allowed_s s"
    echo "$1 after $(($(now_ms) - fault_ms)) ms"
}

# Prints, one a line, the ranks that standard input names as in `rank 3` or `ranks 0,2-3`.
ranks_named() {
    local range
    grep -oP '\branks? \K[0-9]+((-|, ?| and )[0-9]+)*' | grep -oE '[0-9]+(-[0-9]+)?' |
        while read -r range; do seq "${range%-*}" "${range#*-}"; done | sort -nu
}

expect_only_the_victim_named() {
    local findings named
    expect_verdict HUNG
    case $fault in
        stop) expect_finding "on $host .*(is|are) not responding" ;;
        kill) expect_finding "on $host .*(is|are) gone" ;;
        cut) expect_finding "on $host (is|are) (unreachable|cut off)" ;;
    esac
    findings=$(grep '^# Finding: ' <<<"$output")
    [[ $(grep -oE 'node[0-9]+' <<<"$findings" | sort -u) == "$host" ]] || fail "no host but $host in the findings"
    named=$(ranks_named <<<"$findings")
    if [[ $fault == cut ]]; then
        [[ -z $named || $named == "$(list_ranks | awk -v host="$host" '$3 == host { print $1 }')" ]] ||
            fail "the ranks of $host, or none, in the findings"
    else
        [[ $named == "$(list_ranks | awk -v pid="$pid" '$2 == pid { print $1 }')" ]] ||
            fail "the ranks of process $pid, and no others, in the findings"
    fi
}

# A launcher waits on a lost host for as long as it likes, and may give the code of a rank that was killed.
expect_launcher_to_fail() {
    local status=0
    [[ $fault != cut ]] || return 0
    in_time "the launcher's exit" have_ended "$launcher"
    wait "$launcher" || status=$?
    echo "the launcher exited with $status"
    ((status == 5 || status == 137)) || fail_with_log "the launcher to exit with 5 or 137"
}

hang() {
    local pids
    start_sweep
    mapfile -t pids < <(list_ranks | cut -d' ' -f2)
    ((${#pids[@]} == 6)) || fail_with_log "6 ranks in the header"
    inject_fault
    in_time "a verdict" has_verdict
    in_time "the end of every rank" have_ended "${pids[@]}"
    expect_launcher_to_fail

    output=$(rows_in -v log)
    expect_only_the_victim_named
    expect_finished_rows_stored
    expect_only_the_victim_named
    expect_stored 1 "$backend +6 +3 +HUNG"
    # A restart is faster than restoring the link and waiting for TCP to retry.
    [[ $fault != cut ]] || restart_cluster 4 >/dev/null
}

run_test hang
