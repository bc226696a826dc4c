# shellcheck shell=bash
# Sourced by the tests: runs commands on the cluster's head, with the fake GPUs, and reads what Rollcall prints.
# shellcheck source=tests/cluster/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"
# shellcheck source=tests/setup/expect.sh
source "$here/../setup/expect.sh"

unset CUDA_VISIBLE_DEVICES "${!NCCL_@}" "${!ROLLCALL_@}" "${!SLURM_@}" "${!SBATCH_@}" "${!SALLOC_@}"
# With this little GPU memory, the default sweep ends at 128 KiB.
export FAKE_GPU_LIBS=$build/fake_gpu FAKE_GPU_NETWORK=1 FAKE_GPU_MEMORY=1000000 NCCL_SOCKET_IFNAME=eth0
# This saves each process the time that Open MPI takes to look for a fast network.
export OMPI_MCA_pml=ob1
forwarded=(-x PATH -x LD_LIBRARY_PATH -x FAKE_GPU_NETWORK -x FAKE_GPU_MEMORY -x NCCL_SOCKET_IFNAME)
if [[ -n ${LD_PRELOAD:-} ]]; then forwarded+=(-x LD_PRELOAD); fi
row_pattern='^ *[0-9]+ +[0-9]+ +float '

on_head() { timeout --foreground -k 2 200 minicluster run with-fake-gpus "$@" </dev/null; }

# start COMMAND... leaves it running as process $launcher, and printing to the file `log`.
start() {
    touch log
    minicluster run with-fake-gpus "$@" </dev/null &>log &
    # shellcheck disable=SC2034
    launcher=$!
}

now_ms() { echo $((${EPOCHREALTIME/[.,]/} / 1000)); }

# retry_until DEADLINE_MS COMMAND... retries the command until it succeeds, and fails at the deadline.
retry_until() {
    until "${@:2}"; do
        (($(now_ms) < $1)) || return 1
        sleep 0.1
    done
}

# within SECONDS COMMAND... does the same with a timeout.
within() { retry_until $(($(now_ms) + $1 * 1000)) "${@:2}"; }

have_ended() {
    local pid
    for pid; do ! grep -qsE '^State:\s+[^Z[:space:]]' "/proc/$pid/status" || return; done
}

rows_in() { grep -E "$row_pattern" "$@"; }

has_printed_rows() { (($(rows_in -c log) >= 3)); }

# Fails the test, and shows the log without its table rows.
fail_with_log() {
    output=$(rows_in -v log)
    fail "$@"
}

# Sets $finished to the rows printed so far.
await_rows() {
    within 90 has_printed_rows || fail_with_log "some rows"
    finished=$(rows_in log)
}

expect_count() { (($(grep -cE -- "$2" <<<"$output") == $1)) || fail "$1 lines that match: $2"; }

expect_verdict() {
    expect_count 1 '^# Verdict: '
    expect_output "^# Verdict: $1\$"
}

expect_finding() { expect_output "^# Finding: .*$1"; }

# expect_stored COUNT PATTERN: the results file holds that many runs, and the line that lists each matches.
expect_stored() {
    expect_exit 0 rollcall show
    expect_count "$1" '^[0-9]{8}-'
    expect_count "$1" "^[0-9]{8}-.* $2\$"
}

# expect_pass BACKEND RANKS HOSTS: one run passed, and was stored.
expect_pass() {
    expect_verdict PASS
    expect_output "^# Back end: $1, $2 ranks on $3 hosts"
    expect_output "$row_pattern"
    expect_stored 1 "$1 +$2 +$3 +PASS"
}

# Leaves the stored run in $output, without its table rows.
expect_finished_rows_stored() {
    local lost
    expect_exit 0 rollcall show --run last
    lost=$(grep -vxFf <(echo "$output") <<<"$finished")
    output=$(rows_in -v <<<"$output")
    [[ -z $lost ]] || fail "these rows to be stored:"$'\n'"$lost"
}

queue_is_empty() { [[ -z $(minicluster run squeue -h) ]]; }

# Leaves what the job printed in $output. sbatch --wait would look only after 2, 10 and 42 s.
submit() {
    expect_exit 0 on_head sbatch --parsable "$@"
    job=$output
    within 200 queue_is_empty || fail "the job to end"
    output=$(cat rollcall-*.out)
}

expect_job_exit() { expect_exit 0 on_head scontrol show job "$job" && expect_output " ExitCode=$1:0"; }

expect_hosts() { [[ $(sort "$1" | xargs) == "${*:2}" ]] || fail "the $1 hosts to be: ${*:2}"; }

# For jobs with --scratch-dir /run/tmp.
expect_no_job_folders() {
    expect_exit 0 on_head srun -N4 ls /run/tmp
    expect_no_output rollcall-job
}

is_idle() { [[ $(minicluster run sinfo -h -o '%t %D') == "idle 4" ]]; }

start_cluster() { restart_cluster "$1" >/dev/null || fail "a cluster of $1"; }

# use_own_cluster NODES [LINE...] replaces the shared cluster until the test ends. The lines are added to slurm.conf.
use_own_cluster() {
    trap 'restart_cluster 4 >/dev/null' EXIT
    MINICLUSTER_SLURM_CONF=$(printf '%s\n' "${@:2}") start_cluster "$1"
}

# The tests share one cluster, so it is restarted when a test fails or leaves a node busy.
reset_cluster_if_needed() {
    if (($1 == 0)) && within 10 is_idle; then return; fi
    restart_cluster 4 >/dev/null
}

# run_test FUNCTION [ARGUMENT...] runs it in an empty folder, which all the hosts see.
run_test() {
    local status=0
    (cd "$scratch" && "$@") || status=$?
    reset_cluster_if_needed "$status" || status=1
    return "$status"
}
