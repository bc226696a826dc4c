#!/usr/bin/env bash
# Runs `rollcall check` on five hosts of two stand-in GPUs, and leaves results.h5 in the current folder. node02 has an
# ECC error, node03 a slow GPU, and node05 gives wrong sums. Exits with the check's code, or 77 without namespaces.
#   real_check.sh BIN_FOLDER
set -euo pipefail

bin=$1
here=$(dirname "$(realpath "${BASH_SOURCE[0]}")")
export PATH=$PWD/short:$PATH:/usr/sbin:/sbin
if [[ ${2:-} != inside ]]; then
    unshare -Urnmu ip link set lo up 2>/dev/null || exit 77
    exec unshare -Urnm "$here/../fake_gpu/with-fake-gpus" --gpus 2 "$0" "$bin" inside
fi
ip link set lo up
echo 127.0.0.1 localhost node0{1..5} >hosts
mount -n --bind hosts /etc/hosts

# The tests read the check's flags and then do less, so that the time limit can be long enough for a busy machine.
mkdir short
while read -r program flags; do
    printf '#!/bin/sh\nexec "%s" "$@" %s\n' "$bin/$program" "$flags" >"short/$program"
done <<'END'
rollcall
preflight_test
burn_test --duration 0.1 --max-memory 8M
fabric_test --size 4K -n 3
allreduce_test -e 64K
allgather_test -e 64K
reducescatter_test -e 64K
alltoall_test -e 64K
END
cat >short/ssh <<'END'
#!/bin/sh
while [ "$1" != -- ]; do shift; done
exec unshare -u sh -c 'echo $0 >/proc/sys/kernel/hostname && exec sh -c "$1"' "$2" "$3"
END
chmod +x short/*

export FAKE_GPU_VIRTUAL_CLOCK=1 FAKE_GPU_MEMORY=16000000 FAKE_NCCL_DELAY_US=100 FAKE_NCCL_NET=IB FAKE_NCCL_GDR=1
export FAKE_ON_HOSTS=node02:FAKE_NVML_ECC=2@0
export FAKE_GEMM_FAULT=slow,host=node03,device=1,percent=20
export FAKE_NCCL_FAULT=flip,host=node05,device=0,call=allreduce,bytes=65536
exec "$bin/rollcall" check --launcher ssh --hosts 'node[01-05]' --bin-dir "$PWD/short" --scratch-dir "$PWD" \
    --results results.h5
