#!/usr/bin/env bash
# One collective under torchrun, with a process for each GPU. Run it on every host, with INDEX 0 on FIRST_HOST.
#   torchrun.sh FIRST_HOST HOSTS INDEX [COLLECTIVE [FLAG...]]
#   torchrun.sh node01 2 0 alltoall -e 8G
# GPUS_PER_NODE defaults to 8, and MASTER_PORT to 29500. torchrun reads more options from its own PET_* variables.
set -euo pipefail

if (($# < 3)); then
    echo "usage: ${0##*/} FIRST_HOST HOSTS INDEX [COLLECTIVE [FLAG...]]" >&2
    exit 2
fi

# Every version of torchrun takes its options with underscores, and only the newer ones with hyphens.
exec torchrun --master_addr="$1" --master_port="${MASTER_PORT:-29500}" --nnodes="$2" --node_rank="$3" \
    --nproc_per_node="${GPUS_PER_NODE:-8}" --no_python "${4:-allreduce}_test" "${@:5}"
