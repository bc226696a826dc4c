#!/usr/bin/env bash
# What the templates in jobs/gate do with each answer of the gate. Scripts replace the gate and its callers.
# tests/cluster/gate_test.sh runs the real gate under Slurm.
# shellcheck source=tests/setup/expect.sh
source "$(dirname "$0")/../setup/expect.sh"

templates=$source_dir/jobs/gate
# shellcheck disable=SC2016
fault='FAULT: GPU 1: it'\''s "wrong" $(touch ran) `touch ran` *; %s'
not_faults=(0 2 3 126 127 signal loader)

set_up() {
    mkdir -p bin share/rollcall
    cp -r "$source_dir/jobs" share/rollcall
    printf '#!/bin/bash\necho "$*" >>logged\n' | install /dev/stdin bin/logger
    # shellcheck disable=SC2016
    printf '#!/bin/bash\nif [[ $1 == show ]]; then cat node; else printf "%%s\\n" "$@" >updated; fi\n' | install /dev/stdin bin/scontrol
    printf '#!/bin/bash\ncat node\n' | install /dev/stdin bin/sinfo
    echo '   State=IDLE ThreadsPerCore=1' >node
}

# answer STATUS|signal|loader makes the gate end that way. 126, 127 and loader are a program that cannot be started.
answer() {
    rm -f bin/rollcall called logged
    install /dev/stdin bin/rollcall <<END
#!/bin/bash
echo "\$* gpus=\${CUDA_VISIBLE_DEVICES-all}" >called
echo ${fault@Q}
END
    case $1 in
        126) printf '#!/\n' >bin/rollcall ;;
        127) printf '#!/absent\n' >bin/rollcall ;;
        loader) printf '#!/bin/bash\necho "version GLIBCXX_3.4.30 not found" >&2; exit 1\n' >bin/rollcall ;;
        signal) echo 'kill -KILL $$' >>bin/rollcall ;;
        *) echo "exit $1" >>bin/rollcall ;;
    esac
}

expect_file() { [[ $(cat "$1" 2>&1) == "$2" ]] || fail "$1 to hold '$2', not '$(cat "$1" 2>&1)'"; }

expect_no_file() { [[ ! -e $1 ]] || fail "no file '$1', but it holds: $(<"$1")"; }

expect_logged() {
    local code=${1/signal/137}
    [[ $code == 0 ]] || expect_exit 0 grep "exit ${code/loader/1}: " logged
}

health_check() { env -i SLURMD_NODENAME=n1 "$@" "$PWD/share/rollcall/jobs/gate/slurm.sh"; }

prolog() { health_check SLURM_JOB_ID=7 SLURM_JOB_GPUS=2,3; }

test_slurm_drains_on_a_fault_with_the_line_as_it_is() {
    local caller
    answer 1
    for caller in health_check prolog; do
        rm -f updated
        expect_exit 1 "$caller"
        expect_file updated $'update\nNodeName=n1\nState=DRAIN\n'"Reason=rollcall: $fault"
    done
    expect_file called 'check --gate --time-limit 25 gpus=2,3'
    expect_no_file ran
}

test_slurm_only_logs_any_other_answer() {
    local status
    for status in "${not_faults[@]}"; do
        answer "$status"
        expect_exit 0 prolog
        expect_exit 0 health_check
        expect_no_file updated
        expect_logged "$status"
    done
}

test_slurm_keeps_any_reason_but_not_responding() {
    local node
    answer 1
    for node in 'State=MIXED+DRAIN' $'State=DOWN\n   Reason=new fan [root@2026-01-01T00:00:00]'; do
        echo "   $node" >node
        expect_exit 1 prolog
        expect_no_file updated
    done
    rm node
    expect_exit 1 prolog
    expect_no_file updated
    printf '   State=DOWN+NOT_RESPONDING\n   Reason=Not responding [root@2026-01-01T00:00:00]\n' >node
    expect_exit 1 health_check
    expect_exit 0 grep State=DRAIN updated
}

test_slurm_leaves_the_gpus_of_other_jobs_alone() {
    answer 1
    expect_exit 0 health_check SLURM_JOB_ID=7
    echo '   State=MIXED ThreadsPerCore=1' >node
    expect_exit 0 health_check
    expect_no_file called
}

# nhc [NAME=VALUE...] calls the check as NHC 1.4 does. Its `die` evaluates the message between single quotes.
nhc() {
    env -i PATH="$PWD/bin:/usr/bin:/bin" NHC_RM=slurm TIMEOUT=30 NHC_START_TS=0 "$@" /bin/bash -fs "$templates" <<'END'
mark() { echo "$*" >updated; }
die() { eval mark "'$2'"; exit "$1"; }
syslog() { echo "$*" >>logged; }
source "$1/rollcall.nhc"
check_rollcall_gate bin/rollcall
END
}

test_nhc_fails_only_on_a_fault() {
    local status
    echo 'idle none' >node
    for status in "${not_faults[@]}"; do
        answer "$status"
        expect_exit 0 nhc
        expect_no_file updated
        expect_logged "$status"
    done
    answer 1
    expect_exit 1 nhc
    expect_file updated "check_rollcall_gate: ${fault//\'/}"
    expect_no_file ran
}

test_nhc_does_not_get_to_resume_a_faulty_node() {
    answer 0
    echo 'drain NHC: check_rollcall_gate: FAULT: GPU 1' >node
    expect_exit 1 nhc
    expect_file updated 'check_rollcall_gate: FAULT: GPU 1'
    echo 'drain NHC: check_fs_free: /tmp is full' >node
    expect_exit 0 nhc
}

test_nhc_gives_the_gate_only_the_time_that_is_left() {
    answer 1
    echo 'idle none' >node
    expect_exit 0 nhc SECONDS=16
    expect_no_file called
    expect_exit 0 grep 'not run' logged
    expect_exit 1 nhc TIMEOUT=55 SECONDS=20
    expect_exit 0 grep -E -- '--time-limit (30|2[0-9]) ' called
}

test_nhc_tests_a_busy_node_only_from_a_prolog() {
    answer 1
    echo 'mix none' >node
    expect_exit 0 nhc
    expect_no_file called
    expect_exit 1 nhc SLURM_JOB_ID=7
}

# node-problem-detector takes 1 as a problem, and will not start if a rule's path does not exist.
test_the_detector_gets_the_gates_own_answer_in_time() {
    local command status
    mapfile -t command < <(python3 - "$templates/node-problem-detector.json" <<'END'
import json, sys
config = json.load(open(sys.argv[1]))
(rule,), (condition,) = config["rules"], config["conditions"]
assert rule["condition"] == condition["type"]
assert int(rule["args"][-1]) < int(config["pluginConfig"]["timeout"].removesuffix("s"))
print(rule["path"], *rule["args"], sep="\n")
END
    )
    for status in 0 1 3 127; do
        answer "$status"
        expect_exit "$status" env -i "${command[@]/\/opt\/rollcall/$PWD}"
        [[ $status == 127 || $output == "$fault" ]] || fail "the gate's line"
    done
    answer loader
    expect_exit 3 env -i "${command[@]/\/opt\/rollcall/$PWD}"
}

test_the_init_container_fails_only_on_a_fault() {
    local script status
    script=$(sed -n 's|^ *- \(line=.\)/opt/rollcall/|\1|p' "$templates/init-container.yaml")
    for status in "${not_faults[@]}"; do
        answer "$status"
        expect_exit 0 env -i /bin/sh -c "$script"
    done
    answer 1
    expect_exit 1 env -i /bin/sh -c "$script"
    [[ $output == "$fault" ]] || fail "the gate's line"
}

run_tests
