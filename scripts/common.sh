# shellcheck shell=bash
# Sourced by the scripts beside it, which the Makefile calls with its settings in the environment.
set -euo pipefail
shopt -s inherit_errexit

cd "$(dirname "${BASH_SOURCE[0]}")/.."
BUILD=$(realpath -m "${BUILD:-build}")
JOBS=${JOBS:-$(nproc)}

# From this version on, clang-tidy skips library headers, which makes it several times as fast.
# shellcheck disable=SC2034
preferred_tidy=clang-tidy-22

note() { printf '%s\n' "$@" >&2; }

die() {
    note "error: $*"
    exit 1
}

have() { [[ -x $(command -v "$1") ]]; }

# Asio shows that the active conda environment is the one from environment.yml.
in_conda_environment() { [[ -n ${CONDA_PREFIX:-} && -f $CONDA_PREFIX/include/asio.hpp ]]; }

# Prints one of the values that cmake/Install.cmake records.
build_fact() { sed -n "s/^$1=//p" "$BUILD/build-facts.txt"; }

# Open MPI refuses to run as root, or with more ranks than cores, unless it is told to.
allow_local_mpi() {
    export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
    export OMPI_MCA_rmaps_base_oversubscribe=1 PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe
}
