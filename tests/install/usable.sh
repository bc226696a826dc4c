# shellcheck shell=bash
# What every kind of installation must do. Sourced after expect.sh.

# expect_usable PATH JOBS runs a sweep, a matrix and a report, in an environment that has only that PATH.
expect_usable() {
    # In a user namespace the test appears to be root, and must not share the real root's Open MPI session folder in /tmp.
    local alone=(env -i PATH="$1" HOME="$PWD" TMPDIR="$PWD" CUDA_VISIBLE_DEVICES=
        OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
        OMPI_MCA_rmaps_base_oversubscribe=1 PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe)
    expect_exit 0 "${alone[@]}" mpirun -np 2 allreduce_test --backend mpi -e 1K -n 2 --expect-ranks 2
    expect_output '^# Verdict: PASS'
    expect_exit 0 "${alone[@]}" rollcall matrix --config "$2/matrices/smoke.yaml" --out-dir accepted
    expect_exit 0 "${alone[@]}" mpirun -np 2 replay_test "$2/workloads/fsdp.yaml" --backend mpi \
        --shrink 100000 -n 1 --results none
    expect_exit 0 test -x "$2/gate/slurm.sh"
    expect_exit 0 cat accepted/smoke-*.md
    expect_output '^# PASS'
    expect_exit 0 "${alone[@]}" rollcall report results.h5 --format html
    expect_output '<svg'
}
