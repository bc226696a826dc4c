#!/bin/bash
# Drains this node when `rollcall check --gate` finds a fault. Name this file in slurm.conf, for any of these:
#   Prolog=/opt/rollcall/jobs/gate/slurm.sh
#   PrologFlags=Alloc
#   BatchStartTimeout=60
#
#   Epilog=/opt/rollcall/jobs/gate/slurm.sh
#
#   HealthCheckProgram=/opt/rollcall/jobs/gate/slurm.sh
#   HealthCheckInterval=900
#   HealthCheckNodeState=IDLE
# A prolog or epilog tests the job's GPUs, and passes a job that Slurm gave no GPU. Slurm requeues a batch job whose prolog
# fails. This script never resumes a node. Whatever is not OK goes to the system log, with the tag rollcall-gate.

# Slurm sets no PATH. In a copy of this file, add the folder of rollcall. Add that of scontrol if it is elsewhere.
export PATH=/usr/local/bin:/usr/bin:/bin
# Also export any LD_LIBRARY_PATH that NCCL and cuBLAS need.

# A host that is slow to start, such as a B200, needs 90 s. Raise BatchStartTimeout and PrologEpilogTimeout with it.
job_limit_s=25
# Slurm kills a HealthCheckProgram after 60 s. The rest of that time is for scontrol.
health_check_limit_s=45

if [[ $0 == */jobs/gate/* ]]; then
    top=${0%/jobs/gate/*}
    PATH=${top%/share/rollcall}/bin:$top/build/bin:$PATH
fi

ask_slurm() { timeout -s KILL 3 scontrol "$@"; }

# Slurm's own "Not responding" ends when the node answers again, so it would not keep a faulty node out.
has_another_reason() {
    grep -qE '^ *State=[^ ]*(DRAIN|FAIL)' <<<"$1" || grep '^ *Reason=' <<<"$1" | grep -qv 'Reason=Not responding'
}

drain() {
    local node
    node=$(ask_slurm show node "$SLURMD_NODENAME") || return
    has_another_reason "$node" || ask_slurm update NodeName="$SLURMD_NODENAME" State=DRAIN Reason="rollcall: $1"
}

if [[ -n ${SLURM_JOB_ID:-} ]]; then
    limit_s=$job_limit_s
    # Slurm numbers the GPUs as NVML does, and CUDA by default does not.
    export CUDA_DEVICE_ORDER=PCI_BUS_ID CUDA_VISIBLE_DEVICES=${CUDA_VISIBLE_DEVICES:-${SLURM_JOB_GPUS:-}}
    [[ -n $CUDA_VISIBLE_DEVICES ]] || exit 0
else
    limit_s=$health_check_limit_s
    # The GPUs of a job may be idle for a moment, and those of a drained node may be under repair.
    ask_slurm show node "$SLURMD_NODENAME" | grep -qE '^ *State=[^ ]*(ALLOCATED|MIXED|COMPLETING|DRAIN)' && exit 0
fi

line=$(timeout -s KILL $((limit_s + 2)) rollcall check --gate --time-limit "$limit_s" 2>&1)
status=$?
line=${line##*$'\n'}
((status == 0)) || logger -t rollcall-gate -- "exit $status: $line"

# Slurm drains a node on any exit code of a prolog or epilog but 0. The loader also exits 1, if a library is too old.
[[ $status == 1 && $line == FAULT:* ]] || exit 0
drain "$line"
exit 1
