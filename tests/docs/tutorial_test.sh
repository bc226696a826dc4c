#!/usr/bin/env bash
# tutorial_test.sh BUILD runs the commands of docs/tutorial.md as they are written, and checks the output that it shows.
# shellcheck source-path=SCRIPTDIR disable=SC2016
here=$(dirname "$(realpath "$0")")
source "$here/apart.sh"
source "$here/../setup/expect.sh"
source "$here/markdown.sh"
source "$here/rules.sh"

set_up() {
    hostname node01 && ln -s "$build" build && ln -s "$source_dir/tests" tests && export TMPDIR=$PWD
}

# Run ids, dates and the widths of columns differ between runs.
normalise() { sed -E 's/[0-9]{8}-[0-9]{6}-[0-9a-f]{8}/RUN/g; s/[0-9-]{10}T[0-9:]{8}Z/DATE/g; s/ +/ /g; s/^ | $//g'; }

# Runs the commands of the shell blocks on the standard input in this shell, and leaves what they print in $output.
# A command must exit with 0, or with the code that its comment gives.
run_commands() {
    local command expected status
    : >"$scratch/printed"
    while IFS= read -r -d '' command; do
        if reason_not_to_run "$command" >/dev/null; then continue; fi
        expected=0 status=0
        [[ ! $command =~ \#\ exit\ code\ ([0-9]+)$ ]] || expected=${BASH_REMATCH[1]}
        eval "$command" </dev/null >>"$scratch/printed" 2>&1 || status=$?
        output=$(normalise <"$scratch/printed")
        ((status == expected)) || fail "exit $expected, not $status, from: $command"
    done < <(commands)
}

# Each line of the text block on the standard input must be in $output, in order. "..." stands for any text.
expect_shown_output() {
    local shown rest=$output
    while read -r shown; do
        [[ $rest == *"$shown"* ]] || fail "what the page shows: $shown"
        rest=${rest#*"$shown"}
    done < <(blocks text | normalise | sed 's/\.\.\./\n/g')
}

# follow PAGE takes each section of the page as one step.
follow() (
    local step steps
    mapfile -d '' steps < <(sed 's/^## /\x0&/' "$1")
    for step in "${steps[@]}"; do
        run_commands <<<"$step"
        expect_shown_output <<<"$step"
    done
)

test_the_tutorial_finds_the_faults_that_it_plants() {
    follow "$source_dir/docs/tutorial.md" || exit
    expect_exit 0 cat tmp.*/bad.txt
    expect_output '^node01$'
    expect_exit 0 cat tmp.*/report.html
    expect_output CORRUPT
}

test_a_page_that_plants_the_fault_in_another_gpu_than_it_shows_fails() {
    sed 's/slow,device=3/slow,device=1/' "$source_dir/docs/tutorial.md" >page.md
    expect_exit 1 follow page.md
    expect_output '^expected what the page shows: '
}

test_a_page_that_gives_the_wrong_exit_code_fails() {
    printf '%s\n' '```sh' 'true    # exit code 6' '```' >page.md
    expect_exit 1 follow page.md
    expect_output '^expected exit 6, not 0'
}

run_tests
