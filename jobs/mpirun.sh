#!/usr/bin/env bash
# One collective under Open MPI's mpirun, with a process for each slot of a hostfile such as hosts.example.
#   mpirun.sh HOSTFILE [COLLECTIVE [FLAG...]]
#   NCCL_DEBUG=WARN mpirun.sh hosts alltoall -e 8G
set -euo pipefail

hostfile=${1:?give the hostfile as the first argument}

# Over ssh, other hosts get only the variables that -x names, and -x takes no patterns.
forwarded=()
for name in $(compgen -e); do
    case $name in
        PATH | LD_LIBRARY_PATH | NCCL_* | UCX_* | FI_* | CUDA_* | ROLLCALL_*) forwarded+=(-x "$name") ;;
    esac
done

# A limit on the whole job, and the only bound on how long mpirun waits for a lost host after the verdict.
export MPIEXEC_TIMEOUT=${MPIEXEC_TIMEOUT:-900}

# Unbound, each process is free to move to the CPUs near its GPU.
exec mpirun --hostfile "$hostfile" --bind-to none "${forwarded[@]}" "${2:-allreduce}_test" "${@:3}"
