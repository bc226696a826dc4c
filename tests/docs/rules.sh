# shellcheck shell=bash
# What commands_test.sh does with a command of the docs, other than to run it as it stands and expect exit code 0.

# Prints why a command is not run, or fails if it is to be run.
reason_not_to_run() {
    case $1 in
        *mirror*) echo "docs.walk runs it" ;;
        make | "make "* | "sudo make "*) echo "it builds; its targets and settings are looked up in the Makefile" ;;
        *"cmake "* | "ninja "* | *"ctest "* | "scripts/lint.sh"* | .ci/run*) echo "it builds or tests this project" ;;
        "sudo apt"* | "conda "* | "module "*) echo "it installs packages or loads them, which takes a package manager or modules" ;;
        build/fuzz/*) echo "it needs a build with libFuzzer" ;;
        build/tests/bench/* | tests/bench/* | gpu_kernel_bench*) echo "it is a benchmark" ;;
        jobs/compare_with_nccl_tests.sh*) echo "it needs nccl-tests; bundle.selfcheck_verdicts runs it with a stand-in" ;;
        "tar xf rollcall-"* | jobs/gpu_selfcheck.sh*) echo "bundle.selfcheck does the same" ;;
        *) return 1 ;;
    esac
}

# Prints the exit codes that a command may have, as a pattern.
good_codes() {
    case $1 in
        *preflight_test*--strict*) echo '0|3' ;; # it reads this machine, of which some may be hidden
        *) echo 0 ;;
    esac
}

# Prints a command as it is run: with its absolute paths below the current folder, and its addresses on loopback.
as_run() {
    local command
    command=$(sed -E 's#([ =>])/(etc|opt|path|usr|var)/#\1./\2/#g; s/\b10(\.[0-9]+){3}\b/127.0.0.1/g' <<<"$1")
    if [[ $command == *"--node_id 0"* ]]; then
        printf 'on-host node02 %s &\non-host node01 %s\nwait $!\n' "${command/--node_id 0/--node_id 1}" "$command"
    else
        echo "$command"
    fi
}
