# shellcheck shell=bash
# Sourced by the shell tests. A test is a function named test_*, and the first expectation that fails ends it.
set -uo pipefail

source_dir=$(realpath "$(dirname "${BASH_SOURCE[0]}")/../..")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
export source_dir

fail() {
    printf '%s\n' "${output:-}" "expected $*"
    exit 1
}

# expect_exit STATUS COMMAND... leaves what the command printed in $output.
expect_exit() {
    local status=0
    output=$("${@:2}" 2>&1) || status=$?
    ((status == $1)) || fail "exit $1, not $status, from: ${*:2}"
}

expect_output() { grep -qE -- "$1" <<<"$output" || fail "output that matches: $1"; }

expect_no_output() { ! grep -qE -- "$1" <<<"$output" || fail "no output that matches: $1"; }

# Each test runs in a subshell, in an empty folder of its own.
run_tests() {
    local name status=0
    for name in $(compgen -A function test_); do
        mkdir "$scratch/$name"
        if (cd "$scratch/$name" && set_up && "$name"); then echo "ok      $name"; else echo "FAILED  $name" && status=1; fi
    done
    return "$status"
}
