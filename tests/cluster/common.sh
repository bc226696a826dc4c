# shellcheck shell=bash
# Sourced by the scripts beside it, whose first argument is a build folder. Skips them where no cluster can be had.
here=$(realpath "$(dirname "${BASH_SOURCE[0]}")")
build=$(realpath "${1:?give the build folder as the first argument}")

# Not in the build folder, whose path Slurm's configuration may be unable to hold.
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

restart_cluster() { minicluster down && minicluster up 4; }

if [[ ${CLUSTER_TESTS:-yes} != yes ]]; then
    echo "skipped: this starts Slurm and sshd, so it waits to be asked: make test CLUSTER_TESTS=yes"
    exit 77
fi
[[ -d $build/fake_gpu ]] || skip "a build without CUDA has no stand-in GPUs"
obstacle=$(minicluster check 2>&1) || skip "$obstacle"
