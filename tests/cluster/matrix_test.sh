#!/usr/bin/env bash
# matrix_test.sh BUILD TEST: rollcall matrix.
# shellcheck source=tests/cluster/harness.sh
source "$(dirname "$0")/harness.sh"

# The preflight needs more than the harness gives.
export FAKE_GPU_MEMORY=16000000
matrix=(rollcall matrix --config m.yaml --scratch-dir /run/tmp -x FAKE_GPU_NETWORK -x FAKE_GPU_MEMORY)
pair=(--hosts 'node[01-02]')

# The shipped matrix, at a size and with limits that the stand-ins can meet.
shrink_shipped_matrix() {
    sed -E 's/^sizes: .*/sizes: [4K]\nflags: -n 2/; s/min_busbw: [0-9.]+/min_busbw: 1e-9/' \
        "$source_dir/jobs/matrices/h100-2node.yaml" >m.yaml
}

# expect_each_case_passed_once [PATTERN] also takes the pattern for the end of the headline.
expect_each_case_passed_once() {
    local ranks
    expect_exit 0 rollcall show reports/*.h5
    for ranks in 2 4 8 16; do
        expect_count 1 " allreduce +nccl +$ranks +2 +PASS"
        expect_count 1 " alltoall +nccl +$ranks +2 +PASS"
    done
    expect_count 1 ' matrix .* PASS +-$'
    output=$(cat reports/*.md reports/*.json reports/*.html)
    expect_output "^# PASS: h100-2node, 8 of 8 cases passed${1:-}\$"
    expect_count 8 '^\| 2x[1248] \| all.* \| 4 KiB \| – \| .* GB/s \| met \(.*\) \| PASS \|$'
    expect_output '^\{"format":"rollcall-report".*"verdict":"PASS","faults":\[\],.*"matrices":\[\{"name":"h100-2node"'
    expect_output '<title>PASS: h100-2node, 8 of 8 cases passed'
}

test_through_srun_with_the_chosen_gpus() {
    shrink_shipped_matrix
    expect_exit 0 on_head salloc -N2 --gpus-per-node=8 "${matrix[@]}" --format md,json,html
    expect_count 3 '^Report: reports/h100-2node-[0-9]{8}-[0-9]{6}\.(md|json|html)$'
    expect_each_case_passed_once
    local all chosen
    pci_of() { rollcall show reports/*.h5 --tag "layout=$1" --run last | grep -oP '^#  Rank .* node02 .*\[\K[^]]+'; }
    mapfile -t all < <(pci_of 2x8)
    chosen=$(pci_of 2x4 | xargs)
    [[ $chosen == "${all[0]} ${all[1]} ${all[4]} ${all[5]}" ]] || fail "GPUs 0, 1, 4 and 5 of ${all[*]}, not $chosen"
}

test_through_mpirun_with_defaults_from_variables() {
    shrink_shipped_matrix
    CONFIG_FILE=m.yaml FORMAT=html,json,md expect_exit 0 on_head "${matrix[@]:0:2}" "${matrix[@]:4}" "${pair[@]}" \
        --launcher mpirun
    expect_each_case_passed_once
}

is_in_the_fifth_case() { grep -qsE '^(# Using devices|Verdict|error)' log reports/*.logs/005-*; }

test_through_ssh_killed_halfway_and_resumed() {
    local pid
    shrink_shipped_matrix
    # shellcheck disable=SC2016
    start bash -c 'echo $$ >pid && exec "$@"' - "${matrix[@]}" "${pair[@]}" --launcher ssh
    within 200 is_in_the_fifth_case
    grep -q '^\[4/8\]' log || fail_with_log "four cases"
    pid=$(<pid)
    kill -KILL "$pid"
    wait "$launcher"
    expect_exit 0 rollcall report reports/*.h5
    expect_output '^# INCOMPLETE: h100-2node, [4-7] of 8 cases passed$'
    expect_output '^\| 2x8 \| alltoall .* INCOMPLETE \(not run\) \|$'

    expect_exit 2 on_head "${matrix[@]}" --hosts 'node[02-03]' --launcher ssh --resume
    expect_output 'it had the host node01 where node02 is now'
    expect_exit 0 on_head "${matrix[@]}" "${pair[@]}" --launcher ssh --resume --format md,json,html
    expect_count 4 '^\[[1-4]/8\] .*, from the earlier attempt$'
    # The case that was killed has a finding if it had begun to log its run.
    expect_each_case_passed_once '(, after 1 earlier finding)?'
    ! compgen -G 'reports/*.logs/*.away.*' || fail "no pending-run file to be left"
    expect_no_job_folders
}

test_a_small_layout_covers_every_host() {
    local variables=(-x FAKE_GPU_VIRTUAL_CLOCK -x FAKE_NCCL_DELAY_US --no-preflight)
    export FAKE_GPU_VIRTUAL_CLOCK=1 FAKE_NCCL_DELAY_US=100
    printf '%s\n' 'sizes: 4K' 'flags: -n 2' 'tests: [allreduce]' 'layouts: [{nodes: 2, gpus_per_node: 1}]' >m.yaml
    use_own_cluster 5
    FAKE_NCCL_FAULT=slow,host=node04,us=50 expect_exit 1 on_head salloc -N5 --gpus-per-node=8 "${matrix[@]}" "${variables[@]}"
    expect_output ', in 2 groups side by side: SLOW'
    expect_output 'on node03 and node04\) is 33% slower than the other groups'
    expect_output ', for node05: PASS'
    expect_no_output 'Not covered'
    expect_exit 0 on_head "${matrix[@]}" "${variables[@]}" --hosts 'node[01-05]' --launcher mpirun
    expect_output ', in 2 groups side by side: PASS'
    expect_output ', for node05: PASS'
}

test_a_search_is_a_step() {
    cat >m.yaml <<'END'
tests:
  search: {test: fabric, flags: --size 1K --tolerance 99 --bad-hosts bad --good-hosts good}
layouts: [{nodes: 4, gpus_per_node: 1}]
END
    FAKE_NCCL_FAULT=flip,call=recv,host=node02 expect_exit 6 on_head "${matrix[@]}" -x FAKE_NCCL_FAULT \
        --hosts 'node[01-04]' --no-preflight --format html
    expect_output node02
    [[ $(xargs <bad)/$(xargs <good) == 'node02/node01 node03 node04' ]] || fail "the lists"
    grep -q 'class="broken" data-at="node02, rail 0"' reports/*.html || fail "a heat map"
}

run_test "${2:?name a test}"
