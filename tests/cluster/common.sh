# shellcheck shell=bash
# Sourced by the scripts beside it, whose first argument is a build folder. It skips them where no cluster can start.
here=$(realpath "$(dirname "${BASH_SOURCE[0]}")")
build=$(realpath "${1:?give the build folder as the first argument}")

# The build folder's path may have characters that Slurm's configuration does not allow.
MINICLUSTER_DIR=/tmp/rollcall-cluster-$(cksum <<<"$build" | cut -d' ' -f1)
export MINICLUSTER_DIR PATH=$build/bin:$here:$here/../fake_gpu:$PATH

skip() {
    if [[ ${CI:-} == true ]] && ((EUID == 0)); then
        echo "CI must run the cluster tests, but $1"
        exit 1
    fi
    echo "skipped: $1"
    exit 77
}

restart_cluster() { minicluster down && minicluster up "$1"; }

if [[ ${CLUSTER_TESTS:-yes} != yes ]]; then
    echo "skipped: this starts Slurm and sshd, so it runs only with: make test CLUSTER_TESTS=yes"
    exit 77
fi
[[ -d $build/fake_gpu ]] || skip "a build without CUDA has no stand-in GPUs"
obstacle=$(minicluster check 2>&1) || skip "$obstacle"
