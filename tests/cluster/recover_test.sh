#!/usr/bin/env bash
# recover_test.sh BUILD TEST: `rollcall recover` fetches what a killed `rollcall run` left on its hosts.
# shellcheck source=tests/cluster/harness.sh
source "$(dirname "$0")/harness.sh"

test_a_killed_callers_run_is_seen_and_then_fetched() {
    local each
    for each in ssh srun; do
        rm -f ./*
        # Each host has a /run/tmp of its own.
        start rollcall run allreduce --hosts 'node[01-02]' --launcher "$each" --gpus 0-1 --scratch-dir /run/tmp \
            -x FAKE_GPU_NETWORK -x FAKE_GPU_MEMORY -- -b 8 -e 128K -i 8
        await_rows
        kill -KILL "$launcher"
        wait "$launcher" || true
        within 60 is_idle || fail "the hosts to be let go"
        expect_exit 0 on_head rollcall show last
        expect_verdict INCOMPLETE
        expect_finding 'still on node01 and node02'
        expect_exit 0 on_head rollcall recover
        expect_output '^Stored run .* allreduce, [1-9][0-9]* rows?, '
        ! compgen -G 'results.h5.away.*' || fail "no pending-run file to be left"
    done
}

run_test "${2:?name a test}"
