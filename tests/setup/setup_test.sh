#!/usr/bin/env bash
# Runs the Makefile on a simulated machine. Its PATH has only basic tools and stubs, so nothing is really installed.
# shellcheck source=tests/setup/expect.sh
source "$(dirname "$0")/expect.sh"

# stub NAME [CODE] makes a program that records its call and then runs the code.
stub() {
    printf '#!/bin/bash\necho "%s $*" >>"%s/calls"\n%s\n' "$1" "$PWD" "${2:-}" >"bin/$1"
    chmod +x "bin/$1"
}

lacks_packages() { stub dpkg-query "[[ ' $* ' != *\" \${!#} \"* ]] && echo installed"; }

has_gpus() { stub nvidia-smi "seq -f 'GPU %g: Test GPU' $1"; }

builds_with_cuda() { printf 'cuda=%s\nmpiexec=%s\n' "$1" "$PWD/bin/mpiexec" >build/build-facts.txt; }

# A Debian machine that has every package and no GPU, used by root.
set_up() {
    local tool
    mkdir bin build
    for tool in bash dirname env grep make mkdir nproc realpath rm sed seq; do ln -s "$(command -v "$tool")" bin; done
    for tool in apt-get cmake ctest mpiexec; do stub "$tool"; done
    stub id 'echo 0'
    lacks_packages
    builds_with_cuda OFF
    touch calls
}

make_here() { env -i PATH="$PWD/bin" make -C "$source_dir" BUILD="$PWD/build" "$@"; }

expect_call() { grep -qE -- "$1" calls || fail "a call that matches: $1"; }

expect_no_call() { ! grep -E -- "$1" calls || fail "no call that matches: $1"; }

test_apt_is_left_alone_when_nothing_is_missing() {
    expect_exit 0 make_here run test
    expect_no_call '^(apt-get|sudo)'
    expect_call '^ctest'
}

test_root_updates_and_then_installs_only_what_is_missing() {
    lacks_packages libfmt-dev libgtest-dev
    expect_exit 0 make_here run
    expect_output 'Installing what is missing: libfmt-dev$'
    [[ $(grep ^apt-get calls) == "apt-get update"*"apt-get install "*"recommends libfmt-dev" ]] || fail "update, install"
}

test_make_test_installs_the_test_libraries() {
    lacks_packages libgtest-dev
    expect_exit 0 make_here test
    expect_call '^apt-get install .* libgtest-dev$'
}

test_an_ordinary_user_installs_through_sudo() {
    lacks_packages cmake
    stub id 'echo 1000'
    stub sudo
    expect_exit 0 make_here run
    expect_call '^sudo apt-get update'
    expect_call '^sudo .*apt-get install .* cmake$'
    expect_no_call '^apt-get'
}

test_a_user_without_sudo_is_given_the_packages() {
    lacks_packages cmake libfmt-dev
    stub id 'echo 1000'
    expect_exit 0 make_here run
    expect_output 'apt-get install cmake libfmt-dev$'
    stub sudo 'exit 1'
    expect_exit 0 make_here run
    expect_output 'apt-get install cmake libfmt-dev$'
    expect_no_call 'apt-get'
}

test_another_distribution_is_given_the_packages() {
    rm bin/dpkg-query bin/apt-get
    expect_exit 0 make_here run
    expect_output 'equivalents'
    expect_output 'libhdf5-dev'
}

test_a_failed_installation_stops_the_build() {
    lacks_packages cmake
    stub apt-get 'exit 100'
    expect_exit 2 make_here run
    expect_no_call '^cmake'
}

test_mpi_home_replaces_the_mpi_packages() {
    lacks_packages libopenmpi-dev openmpi-bin
    stub mpicxx
    expect_exit 0 make_here run MPI_HOME="$PWD"
    expect_no_call '^apt-get'
}

test_plain_make_lists_missing_packages_but_never_installs() {
    lacks_packages libhdf5-dev libgtest-dev
    stub cmake 'exit 1'
    expect_exit 2 make_here
    expect_output 'apt-get install libhdf5-dev$'
    expect_no_call '^apt-get|ROLLCALL_TESTS'
}

test_an_installation_takes_a_tilde_and_rebuilds_what_the_user_owns() {
    mkdir build/bin
    stub rollcall && mv bin/rollcall build/bin
    # shellcheck disable=SC2088
    expect_exit 0 make_here install HOME=/home/someone PREFIX='~/x' SUDO_USER=someone
    expect_call '^cmake --build'
    expect_call '^cmake --install .* --prefix /home/someone/x$'
}

test_a_wrong_home_never_falls_back_on_the_system() {
    expect_exit 2 make_here MPI_HOME="$PWD"
    expect_output 'MPI_HOME is'
    expect_exit 2 make_here NCCL_HOME="$PWD"
    expect_output 'NCCL_HOME is'
    expect_exit 0 make_here CUDA_HOME="$PWD"
    expect_call 'ROLLCALL_CUDA=OFF'
}

test_the_cache_is_kept_until_a_home_changes() {
    stub nvcc
    touch build/CMakeCache.txt
    expect_exit 0 make_here all test
    [[ -f build/CMakeCache.txt ]] || fail "the cache to be kept"
    expect_exit 0 make_here CUDA_HOME="$PWD"
    [[ ! -f build/CMakeCache.txt ]] || fail "the cache to be dropped"
}

test_run_uses_gpus_only_when_there_are_two() {
    builds_with_cuda ON
    has_gpus 1
    expect_exit 0 make_here run
    expect_output 'Fewer than two GPUs'
    has_gpus 2
    expect_exit 0 make_here run CUDA_VISIBLE_DEVICES=1
    expect_no_call 'backend nccl'
    expect_exit 0 make_here run
    expect_call '^mpiexec -n 2 .* --backend nccl'
}

test_run_fails_when_gpus_go_untested_because_cuda_is_missing() {
    has_gpus 8
    expect_exit 2 make_here run
    expect_output '8 GPUs were NOT tested.*CUDA toolkit'
}

# A sanitizer build whose only tests are those named.
has_sanitized_tests() {
    mkdir -p build/sanitize
    echo cuda=ON >build/sanitize/build-facts.txt
    printf '  Test #1: %s\n' "$@" >tests
    stub ctest "[[ \$* != *--show-only* ]] || sed '' '$PWD/tests'"
}

test_sanitize_runs_the_listed_tests_and_fails_if_one_is_missing() {
    local listed
    mapfile -t listed < <(grep '^[a-z]' "$source_dir/scripts/sanitized-tests.txt")
    has_sanitized_tests "${listed[@]}"
    expect_exit 0 make_here sanitize
    expect_call '^cmake --preset sanitize .* -B .*/build/sanitize '
    expect_call '^ctest --test-dir .*/build/sanitize .* -R \^unit\\\.\|.*\|\^reader\\\. '

    has_sanitized_tests "${listed[@]:1}"
    expect_exit 2 make_here sanitize
    expect_output 'no test matches \^unit'
}

test_clean_removes_only_a_build_folder() {
    expect_exit 2 make_here clean
    [[ -d build ]] || fail "the folder to be kept"
    expect_exit 0 make_here all clean
    [[ ! -e build ]] || fail "the folder to be removed"
}

run_tests
