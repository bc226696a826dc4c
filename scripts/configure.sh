#!/usr/bin/env bash
# Configures $BUILD: `configure.sh product`, or `configure.sh tests` to add the tests.
# Tests stay configured once they have been, so that going between `make` and `make test` rebuilds nothing.
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"

read -ra extra <<<"${CMAKE_ARGS:-}"
options=(--preset "${PRESET:-default}" ${CUDA_ARCH:+"-DCMAKE_CUDA_ARCHITECTURES=$CUDA_ARCH"} "${extra[@]}")
groups=(build)

# CMake would silently ignore a wrong folder and take the system's copy.
check_homes() {
    if [[ -n ${MPI_HOME:-} && ! -x $MPI_HOME/bin/mpicxx && ! -f $MPI_HOME/include/mpi.h ]]; then
        die "MPI_HOME is $MPI_HOME, which has neither bin/mpicxx nor include/mpi.h. Correct it or unset it."
    fi
    if [[ -n ${NCCL_HOME:-} && ! -f $NCCL_HOME/include/nccl.h ]]; then
        die "NCCL_HOME is $NCCL_HOME, which has no include/nccl.h. Correct it or unset it."
    fi
    if [[ -n ${CUDA_HOME:-} && ! -x $CUDA_HOME/bin/nvcc ]]; then
        note "Building without the NCCL back end: CUDA_HOME is $CUDA_HOME, which has no bin/nvcc."
        options+=(-DROLLCALL_CUDA=OFF)
    fi
}

# CMake caches the paths that it found, and ignores later changes to the environment.
remove_cache_if_settings_changed() {
    local record=$BUILD/build-settings.txt settings
    settings=$(printf '%s\n' "${options[*]}" "CXX=${CXX:-}" \
        "CUDA_HOME=${CUDA_HOME:-}" "NCCL_HOME=${NCCL_HOME:-}" "MPI_HOME=${MPI_HOME:-}")
    if [[ -f $record && $(<"$record") != "$settings" ]]; then
        note "The settings have changed, so $BUILD is configured again."
        rm -rf "$BUILD/CMakeCache.txt" "$BUILD/CMakeFiles"
    fi
    mkdir -p "$BUILD"
    printf '%s\n' "$settings" >"$record"
}

fail_with_advice() {
    scripts/packages.sh advise "${groups[@]}"
    die "$1 'make run' and 'make test' install missing packages; see docs/building.md."
}

have cmake || fail_with_advice "CMake was not found."
check_homes
remove_cache_if_settings_changed
if [[ $1 == tests ]]; then
    options+=(-DROLLCALL_TESTS=ON)
    groups+=(test)
fi
if have ninja; then export CMAKE_GENERATOR=${CMAKE_GENERATOR:-Ninja}; fi

if ! cmake "${options[@]}" -B "$BUILD" --log-level=NOTICE; then
    # CMake also caches a failed search, and would fail again after the package is installed.
    [[ -f $BUILD/build-facts.txt ]] || rm -f "$BUILD/CMakeCache.txt"
    fail_with_advice "Configuring failed, for the reason above."
fi
