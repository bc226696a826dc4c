#!/usr/bin/env bash
# Runs an allreduce sweep on two ranks of this machine: on GPUs if there are two, else in host memory.
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"

program=$BUILD/bin/allreduce_test
toolkit_advice="Install the CUDA toolkit (12 or 13) and NCCL from NVIDIA, set CUDA_HOME and NCCL_HOME if they are not
in /usr/local/cuda, and run 'make run' again."

# Asks the driver, since a build without CUDA cannot count GPUs itself.
count_gpus() {
    local count visible
    count=$(nvidia-smi -L 2>/dev/null | grep -c '^GPU ' || true)
    if [[ -v CUDA_VISIBLE_DEVICES ]]; then
        IFS=, read -ra visible <<<"${CUDA_VISIBLE_DEVICES%%-1*}"
        count=$((${#visible[@]} < count ? ${#visible[@]} : count))
    fi
    echo "$count"
}

# A container may have GPUs and no nvidia-smi.
program_finds_two_gpus() {
    local output
    output=$("$program" --backend nccl -g 2 --size 8 -n 1 --results none 2>&1 || true)
    grep -q '^#  Rank  *1 ' <<<"$output"
}

has_gpu_without_driver() {
    local device
    nvidia-smi -L &>/dev/null && return 1
    for device in /sys/bus/pci/devices/*; do
        grep -qsx 0x10de "$device/vendor" && grep -qs ^0x03 "$device/class" && return
    done
    return 1
}

sweep() {
    local command=("$(build_fact mpiexec)" -n 2 "$program" --backend "$1" --expect-ranks 2)
    note "${command[*]}"
    "${command[@]}"
}

[[ -x $(build_fact mpiexec) ]] || die "mpiexec was not found. Install openmpi-bin, or set MPI_HOME."
allow_local_mpi
gpus=$(count_gpus)

if [[ $(build_fact cuda) == ON ]] && { ((gpus >= 2)) || program_finds_two_gpus; }; then
    sweep nccl
elif ((gpus >= 2)); then
    note "This build has no NCCL back end, so this run uses the mpi back end, in host memory."
    sweep mpi
    die "this machine's $gpus GPUs were NOT tested: Rollcall was built without CUDA or NCCL." "$toolkit_advice"
else
    note "Fewer than two GPUs are usable here, so this run uses the mpi back end, in host memory."
    sweep mpi
    if has_gpu_without_driver; then
        note "warning: an NVIDIA GPU is on the PCI bus, but nvidia-smi does not reach it. It was NOT tested." \
            "It needs NVIDIA's driver, and a build with the CUDA toolkit and NCCL."
    elif ((gpus == 1)) && [[ $(build_fact cuda) == ON ]]; then
        note "The one GPU was not tested. jobs/gpu_selfcheck.sh tests it, with ranks that share it."
    elif ((gpus == 1)); then
        note "The one GPU was not tested: Rollcall was built without CUDA or NCCL. $toolkit_advice"
    fi
fi
