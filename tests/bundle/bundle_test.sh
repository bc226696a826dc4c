#!/usr/bin/env bash
# bundle_test.sh BUILD bundles that build, unpacks it elsewhere, and uses it with this machine's MPI and HDF5 hidden.
# shellcheck source=tests/install/private_mounts.sh
source "$(dirname "$0")/../install/private_mounts.sh"
[[ -d $1/fake_gpu ]] || skip "a build without CUDA has no stand-in GPUs"

# shellcheck source=tests/setup/expect.sh
source "$(dirname "$0")/../setup/expect.sh"
# shellcheck source=tests/install/usable.sh
source "$source_dir/tests/install/usable.sh"
build=$(realpath "$1")
bundle="$scratch/far away"
selfcheck=$bundle/jobs/gpu_selfcheck.sh

unpack() {
    local tarball
    tarball=$(BUILD=$build "$source_dir/scripts/bundle.sh" "$scratch") || exit
    mkdir "$bundle" && tar -C "$bundle" --strip-components 1 -xf "$tarball"
}

hide_the_system() {
    local path
    for path in $(PATH=$PATH:/sbin ldconfig -p | grep -oE '/.*/lib(mpi|open-(rte|pal)|mca_|pmix|hwloc|hdf5|cudart|nccl).*') \
        /usr/bin/{orterun,orted,ssh,rsh}; do
        [[ ! -f $path ]] || mount --bind /dev/null "$path" || return
    done
    for path in /usr/lib/*/{openmpi,pmix2,hwloc,hdf5} /usr/share/openmpi /etc/openmpi "$build"/{bin,lib} \
        /usr{,/local}/lib/python3*/*-packages/nvidia; do
        [[ ! -d $path ]] || mount -t tmpfs hidden "$path" || return
    done
}

set_up() { :; }

# In a user namespace the test appears to be root, and must not share the real root's Open MPI session folder in /tmp.
bare() { env -i PATH=/usr/bin:/bin HOME="$PWD" TMPDIR="$PWD" "$@"; }

on_gpus() {
    bare LD_PRELOAD="${LD_PRELOAD:-}" FAKE_GPU_LIBS="$build/fake_gpu" "$source_dir/tests/fake_gpu/with-fake-gpus" --gpus "$@"
}

test_the_host_supplies_glibc_and_the_cxx_runtime_and_nothing_else() {
    local host='(ld-linux.*|lib(c|m|dl|rt|pthread|resolv|stdc\+\+|gcc_s))\.so'
    expect_exit 0 bare LD_LIBRARY_PATH="$bundle/lib/cuda" ldd "$bundle"/libexec/*
    expect_output "libhdf5.* => $bundle/"
    output=$(grep ' => ' <<<"$output" | grep -vE "=> $bundle/|^\s$host")
    expect_no_output .
    expect_exit 0 find "$bundle" -type f
    expect_no_output "/$host|/lib(nccl|cuda)\.so"
    expect_output '/lib/libnccl-tuner-rollcall\.so$'
    expect_output '/licences/.*(openmpi|ompi)'
}

test_a_program_starts_alone_and_under_mpirun() {
    expect_exit 0 bare "$bundle/bin/allreduce_test" --backend mpi --size 1K
    expect_output '^# Verdict: PASS'
    expect_exit 0 bare PATH="$bundle/bin:/usr/bin:/bin" \
        mpirun --allow-run-as-root --oversubscribe -np 2 allgather_test --backend mpi --size 1K -n 2 --expect-ranks 2
    expect_exit 0 bare "$bundle/bin/rollcall" show results.h5
    expect_output allreduce
    expect_output allgather
}

test_it_runs_a_sweep_a_matrix_and_a_report() { expect_usable "$bundle/bin:/usr/bin:/bin" "$bundle/jobs"; }

test_another_mpi_in_the_environment_is_ignored() {
    echo "not a library" | tee libmpi.so.40 >libopen-pal.so.40
    expect_exit 0 bare LD_LIBRARY_PATH="$PWD" OPAL_PREFIX="$PWD" "$bundle/bin/allreduce_test" --backend mpi --size 1K
}

test_the_whole_selfcheck_passes_on_one_gpu() {
    expect_exit 0 on_gpus 1 env FAKE_NCCL_VERSION=22809 "$selfcheck" --out out
    expect_output '^66 of 74 steps passed'
    expect_output '^allreduce +identity .* PASS$'
    expect_output '^kernels .* SKIPPED: needs room'
    expect_output '^preflight +checks +1 own .* PASS$'
    expect_output '^commgroups +ids eager +4 shared .* PASS$'
    expect_output '^replay +groups +4 shared .* PASS$'
    expect_output '^replay +under load +2 shared .* PASS$'
    expect_output '^fabric +pairs +2 shared .* PASS$'
    expect_output '^burn +all phases +1 own .* PASS$'
    expect_output '^burn +two ranks +2 shared .* PASS$'
    expect_output '^check +all stages +1 own .* PASS$'
    expect_output '^check +gate +1 own .* PASS$'
    expect_output '^allreduce +transport .* PASS$'
    expect_output '^allreduce +tuner plugin +2 shared .* PASS$'
    expect_output '^allreduce +-t 2 .* SKIPPED: needs two GPUs, or NCCL 2.30$'
    expect_output '^alltoallv +types and ops +3 shared .* PASS$'
    expect_exit 0 bare "$bundle/bin/rollcall" show out/results.h5
    (($(grep -c 'nccl.*PASS\|PASS.*nccl' <<<"$output") == 57)) || fail "57 passes on the nccl back end"
}

test_the_selfcheck_puts_several_ranks_of_a_process_on_one_gpu() {
    expect_exit 0 on_gpus 1 env FAKE_NCCL_VERSION=23007 "$selfcheck" modes
    expect_output '^alltoall +-g 2 +2 shared .* PASS$'
    expect_output '^allreduce +-t 2 -p 1 +2 shared .* PASS$'
    expect_no_output 'needs two GPUs'
}

test_the_selfcheck_uses_every_gpu() {
    expect_exit 0 on_gpus 6 "$selfcheck" allreduce hypercube
    expect_output '^allreduce +sizes +6 own .* PASS$'
    expect_output '^hypercube +sizes +4 own .* PASS$'
    expect_no_output ' shared '
}

test_the_selfcheck_skips_the_modes_that_an_old_nccl_lacks() {
    expect_exit 0 on_gpus 4 env FAKE_NCCL_VERSION=22005 "$selfcheck" modes
    expect_output '^allreduce +-R 2 .* SKIPPED: needs a newer NCCL$'
    expect_output '^allreduce +-t 2 -p 1 +2 own .* PASS$'
    expect_output '^18 of 20 steps passed'
}

test_the_selfcheck_skips_tuning_on_an_old_nccl_and_fails_on_a_corrupt_candidate() {
    expect_exit 0 on_gpus 2 env FAKE_NCCL_VERSION=22105 "$selfcheck" tuning
    expect_output '^4 skipped'
    expect_exit 1 on_gpus 2 env FAKE_NCCL_FAULT=flip,algo=tree,proto=ll128 "$selfcheck" tuning
    expect_output '^allreduce +tune .* FAILED: CORRUPT$'
}

test_nccl_tests_names_have_a_folder_of_their_own() {
    expect_exit 0 on_gpus 1 "$bundle/compat/all_reduce_perf_mpi" -e 1K
    expect_output '^# Collective test concluded: all_reduce_perf_mpi$'
    expect_exit 0 ls "$bundle/bin"
    expect_no_output _perf
}

test_the_selfcheck_finds_nccl_in_a_pip_folder() {
    local pip=$PWD/site-packages/nvidia/nccl/lib
    mkdir -p "$pip" cudart
    cp -P "$build"/fake_gpu/lib*.so* cudart && mv cudart/libnccl* "$pip"
    expect_exit 1 on_gpus 2 env LD_LIBRARY_PATH="$PWD/cudart" "$selfcheck" sendrecv
    expect_output 'libnccl.so.2 is not in'
    expect_exit 0 on_gpus 2 env LD_LIBRARY_PATH="$PWD/cudart" PYTHONPATH="$PWD/site-packages" "$selfcheck" sendrecv
    expect_output "^NCCL: +$pip/"
}

test_the_selfcheck_fails_on_a_flipped_bit() {
    expect_exit 1 on_gpus 1 env FAKE_NCCL_FAULT=flip,rank=1 "$selfcheck" allgather
    expect_output '^allgather +types and ops +2 .* CORRUPT$'
    expect_output '^Self-check: FAILED'
}

test_the_selfcheck_stops_a_hang_and_lists_the_steps_that_did_not_run() {
    expect_exit 1 on_gpus 2 env FAKE_NCCL_FAULT=hang "$selfcheck" --step-limit 4 --time-limit 11 allreduce gather
    expect_output '^allreduce .* TIMED OUT$'
    expect_output '^gather .* NOT RUN'
}

test_the_selfcheck_fails_without_a_gpu() {
    expect_exit 1 on_gpus 1 env CUDA_VISIBLE_DEVICES= "$selfcheck"
    expect_output 'no GPU could be used'
}

unpack || exit
hide_the_system || skip "the system's libraries cannot be hidden here"
run_tests
