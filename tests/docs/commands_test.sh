#!/usr/bin/env bash
# commands_test.sh BUILD [PAGE...] runs the commands in the shell blocks of the docs. README.md beside it says how.
# shellcheck source-path=SCRIPTDIR
here=$(dirname "$(realpath "$0")")
source "$here/apart.sh"
source "$here/../setup/expect.sh"
source "$here/markdown.sh"
source "$here/rules.sh"
source "$here/site.sh"

# try COMMAND GOOD_CODES shows what a command printed only if it fails. What `definitions` holds is run before it.
try() {
    local status=0
    on_site "$definitions$1" >"$scratch/output" 2>&1 || status=$?
    [[ ! $status =~ ^($2)$ ]] || return 0
    tail -n 30 "$scratch/output"
    echo "It ended with exit code $status. Mend the page, or see tests/docs/README.md."
    return 1
}

# The commands of a page run in turn, in one folder, and keep the functions and variables that earlier ones defined.
run_page() (
    local command reason outcome definitions="" status=0
    exec 3<"$1"
    cd "$(mktemp -d "$scratch/page.XXXXXX")" && cp -a "$scratch/files/." . || exit
    while IFS= read -r -d '' command; do
        outcome=ran reason=""
        if reason=$(reason_not_to_run "$command"); then
            outcome="not run"
            [[ ! $command =~ ^(sudo\ )?(make( .*)?)$ ]] || try "${BASH_REMATCH[2]}" 0 || outcome=FAILED
        else
            try "$(as_run "$command")" "$(good_codes "$command")" || outcome=FAILED
            [[ ! $command =~ ^([a-z_]+\(\)|export\ ) ]] || definitions+=$(as_run "$command")$'\n'
        fi
        printf '%-8s %s: %s%s\n' "$outcome" "${1#"$source_dir"/}" "${command%%  *#*}" "${reason:+ ($reason)}"
        [[ $outcome != FAILED ]] || status=1
    done < <(commands <&3)
    return "$status"
)

set_up() { :; }

test_the_commands_of_the_docs_work() {
    local page status=0
    for page in "${pages[@]}"; do run_page "$page" || status=1; done >"$scratch/outcomes"
    cat "$scratch/outcomes"
    grep ^FAILED "$scratch/outcomes" # again, for those who see only the end
    return "$status"
}

# expect_refusal COMMAND COMPLAINT
expect_refusal() {
    printf '%s\n' '```sh' "$1" '```' >page.md
    expect_exit 1 run_page "$PWD/page.md"
    expect_output "$2"
}

test_a_flag_that_is_misspelt_in_a_real_page_fails_that_command_alone() {
    sed 's/ --since / --sinse /' "$source_dir/docs/reports.md" >page.md
    expect_exit 1 run_page "$PWD/page.md"
    expect_output '^ran '
    output=$(grep ^FAILED <<<"$output")
    expect_output --sinse
    ! grep -qv -- --sinse <<<"$output" || fail "no other command to fail"
}

test_a_stale_flag_value_name_or_file_fails() {
    expect_refusal 'srun -N2 allreduce_test --min-busbandwidth 300' 'not expected.*--min-busbandwidth'
    expect_refusal 'allreduce_test --duration 8hrs' "'8hrs'"
    expect_refusal 'rollcall run allreduce --hostfile hosts -- --sise 8G' 'not expected.*--sise'
    expect_refusal 'srun --gpu-per-node=8 allreduce_test' 'unrecognized option'
    expect_refusal 'mpirun -hostfile absent allreduce_test' 'no hostfile'
    expect_refusal 'build/bin/all_reduce_test' 'No such file'
    expect_refusal 'sbatch jobs/absent.sbatch' 'No such file'
    expect_refusal 'rollcall shwo | head' 'shwo'
    expect_refusal 'make tset' 'no target tset'
    expect_refusal 'make install PERFIX=here' 'no setting PERFIX'
}

test_a_command_that_is_neither_run_nor_under_a_rule_fails() {
    expect_refusal 'uname' 'uname: command not found'
    expect_refusal 'rollcall list "' 'unexpected EOF'
}

set -e
make_programs "$scratch/bin"
make_hosts
make_files "$scratch/files"
set +e
if (($# > 1)); then
    mapfile -t pages < <(realpath "${@:2}")
    test_the_commands_of_the_docs_work
else
    shopt -s globstar
    pages=()
    for page in "$source_dir"/{README.md,CONTRIBUTING.md,docs/**/*.md,jobs/**/README.md}; do
        [[ $page == */tutorial.md ]] || pages+=("$page") # docs.tutorial runs that page, without cutting it down
    done
    run_tests
fi
