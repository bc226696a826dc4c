#!/usr/bin/env bash
# Proves Rollcall's NCCL back end on the GPUs of this host.
set -uo pipefail

all_collectives=(allreduce allgather reducescatter broadcast reduce alltoall alltoallv gather scatter sendrecv hypercube)
all_checks=("${all_collectives[@]}" modes preflight commgroups replay fabric burn check transport identity tuning kernels nccl-tests)
# Ranks that share a GPU take turns on it, which makes every call cost milliseconds: hence so few of them.
size_sweep=(-b 1K -e 4M -f 16 -w 1 -n 3)
type_sweep=(--size 48K -d all -o all -w 1 -n 1)
mode_sweep=(-b 4K -e 1M -f 256 -w 1 -n 3)
modes=("-m 3" "-z 1" "-z 2 -C 1" "-z 3" "-I 1 -K 1" "-G 2" "-R 1" "-R 2" "-x 1" "-y 1" "-u 1" "-N 2 -M 1"
    --check-every "-e 4K -n 260" "-e 4K -n 260 -G 2") # the last two have more calls than one batch holds
kill_after_s=5

usage() {
    cat <<END
usage: ${0##*/} [OPTION...] [COLLECTIVE... | modes | preflight | commgroups | replay | fabric | burn | check | transport | identity | tuning | kernels | nccl-tests]

Runs each collective (default: all) over several sizes on all the GPUs here, then with every type and op on 2 and on
3 ranks, which share GPUs if there are too few. Then "modes" runs each way of making and timing calls, and skips those
that this NCCL or host lacks. On one GPU, its steps with several ranks in one process need NCCL 2.30.
"preflight" reads NVML and sysfs, and judges this host.
"commgroups" creates and verifies the communicators of a parallel layout.
"replay" replays a step with several kinds of call and overlapping groups: on four processes, in one, and under load.
"fabric" runs the pairs and the whole collectives of the search for a fault, on the GPUs here.
"burn" runs each phase of the load test, through cuBLAS, and checks that NVML gives its telemetry.
"check" runs rollcall check and its gate, which must both find this host healthy.
"transport" checks that NCCL's log is read, and reaches only those who ask for it.
"identity" checks that NVML gives each GPU's VBIOS, and lets its Xid events be watched.
"tuning" checks that each row has NCCL's algorithm, that it follows NCCL_ALGO and NCCL_PROTO, that --tune measures other
algorithms and writes its file, and that the tuner plugin applies a line of that file.
"kernels" times the filling and verifying of 4 GiB against a copy, and verified matrix products against bare ones.
It flips a bit in a product of each type, which must be found. In a build with the tests, it first runs device_kernels_test.
Last, "nccl-tests" sets the times of sendrecv beside those of nccl-tests, if --nccl-tests is given.
Exits with 0 only if no step failed or was left out of time, and with 2 on bad arguments.

  --out DIR         where logs and results.h5 go (default: selfcheck-DATE-TIME)
  --bin DIR         where the programs are (default: those of this bundle, installation or checkout)
  --nccl-tests DIR  where the programs of nccl-tests are
  --step-limit S    seconds that one step may take (default: 90)
  --time-limit S    seconds that all of them may take (default: 540)
END
}

die() {
    echo "error: $2" >&2
    exit "$1"
}

parse_arguments() {
    out=selfcheck-$(date +%Y%m%d-%H%M%S) bin="" nccl_tests="" step_limit_s=90 time_limit_s=540 collectives=()
    while (($# > 0)); do
        case $1 in
            -h | --help) usage && exit ;;
            --out | --bin | --nccl-tests | --step-limit | --time-limit)
                [[ -n ${2:-} ]] || die 2 "$1 needs a value."
                [[ $1 != *-limit || $2 =~ ^[1-9][0-9]{0,5}$ ]] || die 2 "$1 takes a whole number of seconds, not '$2'."
                case $1 in
                    --out) out=$2 ;;
                    --bin) bin=$2 ;;
                    --nccl-tests) nccl_tests=$2 ;;
                    --step-limit) step_limit_s=$2 ;;
                    --time-limit) time_limit_s=$2 ;;
                esac
                shift
                ;;
            *)
                [[ " ${all_checks[*]} " == *" $1 "* ]] ||
                    die 2 "'$1' is neither an option (see --help) nor one of: ${all_checks[*]}."
                collectives+=("$1")
                ;;
        esac
        shift
    done
    ((${#collectives[@]} > 0)) || collectives=("${all_checks[@]}")
}

# Sets bin and mpirun.
find_programs() {
    local top folder
    top=$(dirname "$(readlink -f "$0")")/..
    for folder in "$top/bin" "$top/build/bin" "$top/../../bin"; do
        [[ -z $bin && -x $folder/allreduce_test ]] && bin=$(readlink -f "$folder")
    done
    [[ -n $bin && -x $bin/allreduce_test ]] || die 2 "allreduce_test was not found. Run make, or give --bin DIR."
    mpirun=$(PATH=$bin:${MPI_HOME:+$MPI_HOME/bin:}$PATH command -v mpirun) ||
        die 1 "mpirun was not found. Put it on PATH, or set MPI_HOME."
}

# pip_folders NAME prints the folders in which pip may have put the libraries of NVIDIA's package NAME.
pip_folders() {
    local python
    for python in python3 python; do
        timeout 10 "$python" -c 'import sys; print(*(f"{p}/nvidia/{sys.argv[1]}/lib" for p in sys.path if p), sep="\n")' "$1"
    done 2>/dev/null
    printf '%s\n' {"${VIRTUAL_ENV:-/usr}","${CONDA_PREFIX:-/usr}",/usr/local,~/.local}/lib/python3*/*-packages/nvidia/"$1"/lib
}

# Sets nccl to the first libnccl in the folders on standard input.
take_nccl_from() {
    local folder
    while read -r folder; do
        [[ -n $folder && -f $folder/libnccl.so.2 ]] && nccl=$folder/libnccl.so.2 && return
    done
    return 1
}

expose_nccl() { export LD_LIBRARY_PATH=${LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}${nccl%/*}; }

find_nccl() {
    take_nccl_from < <(tr : '\n' <<<"${LD_LIBRARY_PATH:-}") && return
    [[ -n ${NCCL_HOME:-} ]] && take_nccl_from < <(printf '%s\n' "$NCCL_HOME"/{lib,lib64}) && expose_nccl && return
    take_nccl_from < <(PATH=$PATH:/sbin ldconfig -p | sed -n 's|.* => \(.*\)/libnccl\.so\.2$|\1|p') && return
    take_nccl_from < <(pip_folders nccl) && expose_nccl && return
    die 1 "libnccl.so.2 is not in LD_LIBRARY_PATH, NCCL_HOME, the loader's cache or a pip folder. Set NCCL_HOME."
}

cublas_folders() {
    tr : '\n' <<<"${LD_LIBRARY_PATH:-}"
    [[ -z ${CUDA_HOME:-} ]] || printf '%s\n' "$CUDA_HOME"/{lib64,lib}
    PATH=$PATH:/sbin ldconfig -p | sed -n 's|.* => \(.*\)/libcublasLt\.so\.1[23]$|\1|p'
    printf '%s\n' "${CONDA_PREFIX:-/usr}/lib" /usr/local/cuda*/lib64
    pip_folders cu13
    pip_folders cublas
}

# Sets cublas to the first libcublasLt of each major version. They are offered through links, because their own folders
# may also hold another NCCL or CUDA runtime.
find_cublas() {
    local folder library
    cublas=()
    links=$(mktemp -d) || die 2 "no temporary folder can be made. Set TMPDIR."
    trap 'rm -rf "$links"' EXIT
    while read -r folder; do
        for library in "$folder"/libcublasLt.so.{13,12}; do
            [[ -f $library && ! -e $links/${library##*/} ]] && ln -s "$(readlink -f "$library")" "$links/${library##*/}" &&
                cublas+=("$library")
        done
    done < <(cublas_folders)
    export LD_LIBRARY_PATH=${LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}$links
}

# The ranks are all on this host, which may be a container, have few cores, or have no network but loopback.
keep_to_this_host() {
    export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
    export OMPI_MCA_rmaps_base_oversubscribe=1 PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe
    export OMPI_MCA_hwloc_base_binding_policy=none OMPI_MCA_mpi_yield_when_idle=1
    export OMPI_MCA_plm=isolated OMPI_MCA_ras=^slurm,gridengine OMPI_MCA_oob_tcp_if_include=lo
    export OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,vader OMPI_MCA_btl_vader_single_copy_mechanism=none
    export NCCL_SOCKET_IFNAME=lo NCCL_IB_DISABLE=1 NCCL_DEBUG=${NCCL_DEBUG:-WARN}
    # One value for all ranks would stop them from sharing a GPU.
    unset NCCL_HOSTID
}

print_row() { printf '%-14s %-13s %5s %-7s %5s %8s  %s\n' "$@"; }

count_ranks() { grep -cE '^#  Rank +[0-9]+ Group' "$1"; }

verdict_in() { sed -n 's/^# Verdict: \([A-Z]*\).*/\1/p' "$1" | tail -n 1; }

count_rows() { grep -cE '^ *[0-9]+ +[0-9]+ +[a-z]|^# +[0-9]+ +within |^# +[0-9.]+%  [a-z]' "$1"; }

# One host has no rails, so the best that a search can end in is INCOMPLETE, for that alone.
lacks_only_a_second_host() {
    grep '^# Finding: ' "$1" | grep -v '^# Finding: the rails of .* needs a second host' >/dev/null && return 1
    grep -q '^# Verdict: INCOMPLETE' "$1"
}

# A search whose pairs ran must also have measured its four collectives.
lacks_a_collective() {
    grep -qE '^# +[0-9]+ +within ' "$1" || return 1
    (($(awk '$1 == "#" && $2 ~ /^[0-9]+$/ && $3 ~ /^(allreduce|allgather|reducescatter|alltoall)$/ && $5 > 0 && $5 != "N/A" { print $3 }' "$1" |
        sort -u | wc -l) < 4))
}

# outcome LOG STATUS RANKS prints PASS, or what went wrong.
outcome() {
    local log=$1 status=$2 ranks=$3 verdict
    verdict=$(verdict_in "$log")
    if ((status == 3)) && lacks_only_a_second_host "$log"; then verdict=PASS status=0; fi
    if ((status == 124)); then
        echo "TIMED OUT"
    elif [[ $verdict == ERROR ]] && grep -q '^# Finding: .* -[Rx] .* needs NCCL' "$log"; then
        echo "SKIPPED: needs a newer NCCL"
    elif [[ $verdict == ERROR ]] && grep -q '^# Finding: .* --share-gpus .* needs NCCL 2\.30' "$log"; then
        echo "SKIPPED: needs two GPUs, or NCCL 2.30"
    elif [[ $verdict == INCOMPLETE && $(grep '^# Finding: ' "$log" | grep -vc 'NCCL declined to register') == 0 ]]; then
        echo "SKIPPED: NCCL declined"
    elif [[ -n $verdict && $verdict != PASS ]]; then
        echo "$verdict"
    elif ((status != 0)); then
        echo "FAILED: exit $status"
    elif [[ -z $verdict ]] || (($(count_rows "$log") == 0)); then
        echo "FAILED: no results"
    elif lacks_a_collective "$log"; then
        echo "FAILED: not every collective ran"
    elif ! grep -q '^# Back end: nccl' "$log"; then
        echo "FAILED: not on the nccl back end"
    elif (($(count_ranks "$log") != ranks)); then
        echo "FAILED: ran on $(count_ranks "$log") ranks"
    elif ! grep -qE '^# Verified ([1-9][0-9]*) of \1 calls' "$log"; then
        echo "FAILED: not every call was verified"
    else
        echo PASS
    fi
}

# limited LOG COMMAND... runs a test program for no longer than the limits allow. Returns 124 if it had to be stopped.
limited() {
    local log=$1 left_s=$((time_limit_s - SECONDS)) started_s=$SECONDS status=0
    local limit_s=$((left_s < step_limit_s ? left_s : step_limit_s))
    ((limit_s > 0)) || limit_s=1 # to timeout, 0 means no limit
    echo "\$ ${*:2}" >"$log"
    { timeout --foreground --kill-after "$kill_after_s" "$limit_s" "${@:2}" </dev/null || status=$?; } &>>"$log"
    ((status == 137 && SECONDS - started_s >= limit_s)) && status=124
    return "$status"
}

# step COLLECTIVE WHAT RANKS COMMAND...
step() {
    local collective=$1 what=$2 ranks=$3 started_s=$SECONDS sharing=own result
    local log=$out/$collective-${what// /-}-$ranks.log
    ((ranks > gpus)) && sharing=shared
    steps=$((steps + 1))
    if ((SECONDS >= time_limit_s)); then
        print_row "$collective" "$what" "$ranks" "$sharing" - - "NOT RUN: out of time"
        not_run=$((not_run + 1))
        return
    fi
    limited "$log" "${@:4}" --backend nccl --expect-ranks "$ranks" --results "$out/results.h5"
    result=$(outcome "$log" $? "$ranks")
    print_row "$collective" "$what" "$ranks" "$sharing" "$(count_rows "$log")" $((SECONDS - started_s)) "$result"
    logs+=("$log")
    case $result in
        PASS) ;;
        SKIPPED:*) skipped=$((skipped + 1)) ;;
        *) failed_logs+=("$log") ;;
    esac
}

# judged_step PROGRAM WHAT RANKS FUNCTION ARGUMENT... is a step whose FUNCTION takes a log and prints the result.
judged_step() {
    local log=$out/$1-${2// /-}.log started_s=$SECONDS sharing=own result="NOT RUN: out of time"
    (($3 > gpus)) && sharing=shared
    steps=$((steps + 1))
    ((SECONDS >= time_limit_s)) || result=$("$4" "$log" "${@:5}")
    [[ $result == NOT* ]] && not_run=$((not_run + 1))
    [[ $result == SKIPPED:* ]] && skipped=$((skipped + 1))
    [[ $result == FAILED* ]] && failed_logs+=("$log")
    print_row "$1" "$2" "$3" "$sharing" - $((SECONDS - started_s)) "$result"
}

explain() {
    echo "$1:"
    { grep -m 2 -E '^(# Finding|Finding|error):|NCCL WARN' "$1" || tail -n 4 "$1"; } | sed 's/^/    /'
}

# Sets gpus. A process that is started alone takes every GPU that it can see.
count_gpus() {
    local log=$out/gpus.log
    limited "$log" "$bin/allreduce_test" --backend nccl --size 8 -w 0 -n 1 --results none
    gpus=$(count_ranks "$log")
    if ((gpus == 0)); then
        explain "$log" >&2
        die 1 "no GPU could be used, so nothing was tested."
    fi
    sed -n 's/^#  Rank.* \(device .*\)/GPU:      \1/p' "$log"
}

check_collective() {
    local program=$bin/$1_test ranks=$gpus share
    if [[ $1 == hypercube ]]; then
        for ((ranks = 1; ranks * 2 <= gpus; ranks *= 2)); do :; done
    fi
    step "$1" sizes "$ranks" "$program" -g "$ranks" "${size_sweep[@]}"
    for ranks in 2 3; do
        [[ $1 == hypercube && $ranks == 3 ]] && continue
        share=()
        ((ranks > gpus)) && share=(--share-gpus)
        step "$1" "types and ops" "$ranks" "$mpirun" -np "$ranks" "$program" -g 1 "${share[@]}" "${type_sweep[@]}"
    done
}

# mode COLLECTIVE PROCESSES GPUS_EACH FLAGS
mode() {
    local ranks=$(($2 * $3)) flags share=()
    read -ra flags <<<"$4"
    ((ranks > gpus)) && share=(--share-gpus)
    [[ $4 == -[gt]* ]] || flags+=(-g "$3")
    step "$1" "$4" "$ranks" "$mpirun" -np "$2" "$bin/$1_test" "${share[@]}" "${mode_sweep[@]}" "${flags[@]}"
}

check_modes() {
    local flags
    for flags in "${modes[@]}"; do mode allreduce 2 1 "$flags"; done
    mode alltoall 2 1 "-G 2 -m 2"
    mode allreduce 4 1 "--split %2"
    # With more GPUs, the steps over sizes have had one thread drive several ranks.
    if ((gpus == 1)); then
        mode allreduce 1 2 "-g 2"
        mode alltoall 1 2 "-g 2"
    fi
    mode allreduce 1 2 "-t 2"
    mode allreduce 1 2 "-t 2 -p 1"
    mode allreduce 1 2 "-G 2 -R 1"
}

check_commgroups() {
    local program=("$bin/commgroups_test" --size 1M -n 3) layout=(-g 1 --layout "tp=2,dp=2" --expect-communicators 3)
    ((gpus >= 4)) || layout+=(--share-gpus)
    step commgroups "one process" "$gpus" "${program[@]}" -g "$gpus"
    step commgroups split 4 "$mpirun" -np 4 "${program[@]}" "${layout[@]}"
    step commgroups "ids eager" 4 "$mpirun" -np 4 "${program[@]}" "${layout[@]}" --create ids --connect eager
}

# Speed is not judged, because there are too few steps for that.
check_replay() {
    local program=("$bin/replay_test" "$out/replay.yaml" -n 2) sharing=()
    cat >"$out/replay.yaml" <<'END'
layout: tp=2,dp=auto
step:
  - {call: allgather, group: world, count: 262144, type: bfloat16, overlap: true}
  - {call: allreduce, group: tp, count: 65536, type: bfloat16, repeat: 3}
  - {call: send, group: tp, to: next, count: 65536, type: bfloat16}
  - {call: alltoallv, group: tp, count: 65536, weights: [1, 3], type: half}
  - {call: reducescatter, group: world, count: 262144, type: float, op: avg, overlap: true}
  - {call: alltoall, group: tp, count: 65536, type: bfloat16}
  - {call: broadcast, group: tp, count: 1024, type: int64}
END
    ((gpus >= 4)) || sharing=(--share-gpus)
    step replay groups 4 "$mpirun" -np 4 "${program[@]}" -g 1 "${sharing[@]}"
    ((gpus < 2)) || sharing=()
    step replay "one process" 2 "${program[@]}" -g 2 "${sharing[@]}"
    step replay "under load" 2 "$mpirun" -np 2 "${program[@]}" -g 1 --load "${sharing[@]}"
}

# Speed is not judged: the ranks may share a GPU.
check_fabric() {
    local program=("$bin/fabric_test" --size 1M -n 3 --tolerance 99)
    if ((gpus > 1)); then
        step fabric pairs "$gpus" "${program[@]}" -g "$gpus"
    else
        step fabric pairs 2 "$mpirun" -np 2 "${program[@]}" -g 1 --share-gpus
    fi
}

# transport_outcome LOG prints PASS, or what went wrong. Here NCCL has only sockets, and one host.
transport_outcome() {
    local log=$1 folder=$out/transport program=("$bin/allreduce_test" --backend nccl -g "$gpus" --size 4M -n 1) shown key
    rm -f "$folder"/{nccl.*,results.h5*} && mkdir -p "$folder"
    NCCL_DEBUG=INFO NCCL_DEBUG_SUBSYS=INIT NCCL_DEBUG_FILE=$folder/nccl.%p NCCL_NET=Socket \
        limited "$log" "${program[@]}" --results none || { echo "FAILED: exit $?" && return; }
    "$bin/rollcall" logs "$folder"/nccl.* &>>"$log"
    for shown in 'network +Socket' 'NVLS +(off|available|set up|used)' "communicators +1 of $gpus ranks?"; do
        grep -qE "^$shown +(all|.*\(rank 0\))$" "$log" || { echo "FAILED: the log lacks ${shown%% *}" && return; }
    done

    NCCL_DEBUG='' NCCL_NET=Socket limited "$log" "${program[@]}" --results "$folder/results.h5" ||
        { echo "FAILED: exit $?" && return; }
    grep -qE 'NCCL INFO|^NCCL version' "$log" && echo "FAILED: NCCL's log was printed unasked" && return
    # A fact that is not known is left out, and HDF5 keeps strings as they are.
    for key in transport.network transport.between_hosts; do
        grep -qaF "$key" "$folder/results.h5" || { echo "FAILED: $key was not stored" && return; }
    done
    echo PASS
}

# identity_outcome LOG prints PASS, or what went wrong. Some GPUs have no serial.
identity_outcome() {
    local log=$1 results=$out/identity.h5 parts
    rm -f "$results"*
    limited "$log" "$bin/allreduce_test" --backend nccl -g "$gpus" --size 8 -n 1 --results "$results" ||
        { echo "FAILED: exit $?" && return; }
    grep -q '^# Note: the Xid events .* are unknown' "$log" && echo "FAILED: Xid events were not watched" && return
    parts=$("$bin/rollcall" export "$results" --format json | grep -o '{"kind":"gpu"[^}]*}' | tee -a "$log")
    (($(grep -c '"firmware":"[^"]' <<<"$parts") == gpus)) || { echo "FAILED: a VBIOS is unknown" && return; }
    echo PASS
}

# with_choices LOG FLAG... runs an allreduce on two ranks, whose rows end in NCCL's choice. Unless the run passes and the
# choice can be seen, it prints why not, and fails.
with_choices() {
    local log=$1 share=() result
    ((gpus > 1)) || share=(--share-gpus)
    limited "$log" "$mpirun" -np 2 "$bin/allreduce_test" --backend nccl -g 1 "${share[@]}" -b 4K -e 4M -f 1024 -n 3 \
        --placement out -U 1 --results none "${@:2}"
    result=$(outcome "$log" $? 2)
    if grep -qE "^(error: .* --tune needs|# Note: NCCL's algorithm is not recorded:.* Use) NCCL 2" "$log"; then
        result="SKIPPED: needs a newer NCCL"
    elif [[ $result == PASS ]] && grep -q "^# Note: NCCL's algorithm is not recorded: .*profiler" "$log"; then
        result="SKIPPED: this site has set a profiler"
    fi
    [[ $result == PASS ]] && return
    [[ $result == FAILED* || $result == SKIPPED:* ]] || result="FAILED: $result"
    echo "$result"
    return 1
}

# choices_in LOG prints the choice of each row, as in "Ring/LL Tree/Simple".
choices_in() { awk '$1 ~ /^[0-9]+$/ { print $(NF - 2) "/" $(NF - 1) }' "$1" | paste -sd ' '; }

# choice_outcome LOG PATTERN prints PASS if the choices of the two rows match the pattern.
choice_outcome() {
    with_choices "$1" || return
    if [[ $(choices_in "$1") =~ ^$2$ ]]; then echo PASS; else echo "FAILED: the rows show $(choices_in "$1")"; fi
}

# Which algorithm wins is not judged: the ranks may share a GPU.
tune_outcome() {
    rm -f "$out/tuning.csv"
    NCCL_TUNER_PLUGIN=none with_choices "$1" --tune "$out/tuning.csv" || return
    grep -q '^# Tuning: compared [1-9]' "$1" || { echo "FAILED: no candidate was measured" && return; }
    [[ -s $out/tuning.csv ]] || { echo "FAILED: no file was written" && return; }
    echo PASS
}

# --tune may have recommended nothing, so a line is put before its own. NCCL would not choose LL at that size.
plugin_outcome() {
    local plugin file=$out/tuning-with-a-line.csv
    plugin=$(sed -n 's/^#   NCCL_TUNER_PLUGIN=//p' "$out/allreduce-tune.log" | xargs)
    [[ -n $plugin ]] || { echo "SKIPPED: needs the file of --tune" && return; }
    cat - "$out/tuning.csv" <<<"allreduce,4194304,4194304,tree,ll,0,-1,2,1,0" >"$file"
    NCCL_TUNER_PLUGIN=$plugin ROLLCALL_TUNING_FILE=$file choice_outcome "$1" '[^ ]+ Tree/LL'
}

check_tuning() {
    local any='[A-Za-z]+/(LL|LL128|Simple)'
    judged_step allreduce choice 2 choice_outcome "$any $any"
    NCCL_ALGO=Tree NCCL_PROTO=Simple judged_step allreduce NCCL_ALGO 2 choice_outcome "Tree/Simple Tree/Simple"
    judged_step allreduce tune 2 tune_outcome
    judged_step allreduce "tuner plugin" 2 plugin_outcome
}

# burn_outcome LOG RANKS COMMAND... prints PASS, or what went wrong.
burn_outcome() {
    local log=$1 ranks=$2 status=0 verdict phase phases=(compute memory)
    limited "$log" "${@:3}" --duration 5 --backend nccl --expect-ranks "$ranks" --results "$out/results.h5" || status=$?
    verdict=$(verdict_in "$log")
    [[ $status != 0 || $verdict != PASS ]] && echo "FAILED: ${verdict:-no verdict}, exit $status" && return
    ((ranks == 1)) || phases+=(collectives overlap)
    for phase in "${phases[@]}"; do
        grep -qE "^# +$phase .* (TFLOP|GB)/s " "$log" || { echo "FAILED: the $phase phase did not run" && return; }
    done
    grep -qE '^# +compute .*( +[1-9][0-9]*){3}$' "$log" || { echo "FAILED: no power, clock or temperature" && return; }
    echo PASS
}

# Collectives need two ranks, so on one GPU they get a step of their own.
check_burn() {
    judged_step burn "all phases" "$gpus" burn_outcome "$gpus" "$bin/burn_test" -g "$gpus"
    ((gpus > 1)) || judged_step burn "two ranks" 2 burn_outcome 2 "$mpirun" -np 2 "$bin/burn_test" -g 1 --share-gpus
}

# check_outcome LOG prints PASS, or what went wrong. The check fits its stages into the time that a step may take.
check_outcome() {
    local log=$1 good=$out/good-hosts.txt status=0 verdict
    rm -f "$good"
    limited "$log" "$bin/rollcall" check --hosts localhost --time-limit "$step_limit_s" --results "$out/check.h5" \
        --good-hosts "$good" || status=$?
    verdict=$(sed -n 's/^Verdict: //p' "$log")
    [[ $status != 0 || $verdict != PASS ]] && echo "FAILED: ${verdict:-no verdict}, exit $status" && return
    [[ -s $good ]] || { echo "FAILED: the host is not listed as good" && return; }
    echo PASS
}

# gate_outcome LOG prints PASS, or the gate's line. Slurm starts the gate without a PATH.
gate_outcome() {
    local log=$1
    limited "$log" env -u PATH "$bin/rollcall" check --gate --time-limit "$step_limit_s" &&
        [[ $(tail -n +2 "$log") == OK:* ]] && echo PASS && return
    echo "FAILED: $(tail -n 1 "$log")"
}

check_the_check() {
    judged_step check "all stages" "$gpus" check_outcome
    judged_step check gate "$gpus" gate_outcome
}

# Their speed is Rollcall's affair and no fault of the host, so a miss is shown but only an error fails.
check_kernels() {
    local log=$out/kernels.log tests=$bin/../tests/system/device_kernels_test started_s=$SECONDS result
    steps=$((steps + 1))
    if ((SECONDS >= time_limit_s)); then
        result="NOT RUN: out of time" not_run=$((not_run + 1))
    elif ! limited "$log" "$bin/allreduce_test" -g 1 --size 4G -n 1 --results none && grep -q '^# Finding: .* has too little free memory' "$log"; then
        result="SKIPPED: needs room for two buffers" skipped=$((skipped + 1))
    elif [[ -x $tests ]] && ! limited "$out/kernel-tests.log" "$tests"; then
        result=FAILED failed_logs+=("$out/kernel-tests.log")
    elif limited "$log" "$bin/gpu_kernel_bench" --size 4G || [[ $? == 1 && $(tail -n 1 "$log") == worst:* ]]; then
        result=$(grep '^worst: ' "$log")
        result=${result//$'\n'/; }
    else
        result=FAILED failed_logs+=("$log")
    fi
    print_row kernels "4 GiB" 1 own - $((SECONDS - started_s)) "$result"
}

# A difference is likewise no fault of the host.
check_against_nccl_tests() {
    local log=$out/nccl-tests.log started_s=$SECONDS result
    local compare=("$(dirname "$(readlink -f "$0")")/compare_with_nccl_tests.sh" "$bin/sendrecv_test" "$nccl_tests/sendrecv_perf")
    steps=$((steps + 1))
    if [[ -z $nccl_tests ]]; then
        result="SKIPPED: needs --nccl-tests DIR" skipped=$((skipped + 1))
    elif ((SECONDS >= time_limit_s)); then
        result="NOT RUN: out of time" not_run=$((not_run + 1))
    elif limited "$log" "${compare[@]}" || grep -q '^largest difference: .*DIFFERS$' "$log"; then
        result=$(tail -n 1 "$log")
    else
        result=FAILED failed_logs+=("$log")
    fi
    print_row sendrecv nccl-tests 1 own - $((SECONDS - started_s)) "$result"
}

summarise() {
    local log passed=$((steps - not_run - skipped - ${#failed_logs[@]}))
    echo
    # What `all` left out is told only in notes.
    sed -n 's/^# Note: \(.*[Ss]kip\)/Note: \1/p' "${logs[@]}" </dev/null | sort -u
    for log in "${failed_logs[@]}"; do explain "$log"; done
    echo "$passed of $steps steps passed, ${#failed_logs[@]} failed and $not_run did not run, in $SECONDS s."
    ((skipped == 0)) || echo "$skipped skipped."
    if ((passed + skipped == steps)); then echo "Self-check: PASS"; else echo "Self-check: FAILED" && return 1; fi
}

parse_arguments "$@"
find_programs
find_nccl
find_cublas
keep_to_this_host
{ mkdir -p "$out" && [[ -w $out ]]; } || die 2 "$out cannot be written. Give another --out DIR."
trap 'die 130 "interrupted."' INT

echo "Programs: $bin"
echo "NCCL:     $nccl"
echo "cuBLAS:   ${cublas[*]:-not found. Set CUDA_HOME, or the steps that multiply matrices will fail.}"
echo "Output:   $out"
count_gpus
echo
steps=0 not_run=0 skipped=0 logs=() failed_logs=()
print_row collective over ranks GPUs rows seconds result
for collective in "${collectives[@]}"; do
    case $collective in
        modes) check_modes ;;
        preflight) step preflight checks "$gpus" "$bin/preflight_test" ;;
        commgroups) check_commgroups ;;
        replay) check_replay ;;
        fabric) check_fabric ;;
        burn) check_burn ;;
        check) check_the_check ;;
        transport | identity) judged_step allreduce "$collective" "$gpus" "${collective}_outcome" ;;
        tuning) check_tuning ;;
        kernels) check_kernels ;;
        nccl-tests) check_against_nccl_tests ;;
        *) check_collective "$collective" ;;
    esac
done
summarise
