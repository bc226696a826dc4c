#!/usr/bin/env bash
# lint.sh [format|shell|python|tidy]... runs those checks (default: all), and fails if any of them does.
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"

ruff_version=0.17.8

# Prints the project's files that match the given patterns, whether or not they are committed yet.
files() {
    local file
    git ls-files --cached --others --exclude-standard -- "$@" | while read -r file; do
        if [[ -f $file && ! -L $file && $PWD/$file != "$BUILD"/* ]]; then echo "$file"; fi
    done
}

# scripts_of SUFFIX INTERPRETERS prints the files that have that suffix, or a shebang that matches that pattern.
scripts_of() {
    local file first_line
    files | while read -r file; do
        first_line=""
        read -r -n 100 first_line <"$file" || true
        if [[ $file == *.$1 || $first_line =~ ^#!.*[/\ ]($2)(\ |$) ]]; then echo "$file"; fi
    done
}

each() { xargs --delimiter '\n' --no-run-if-empty "$@"; }

check_format() { files '*.cpp' '*.hpp' '*.c' '*.h' '*.cu' '*.cuh' | each clang-format --dry-run --Werror; }

check_shell() { scripts_of sh 'bash|sh' | each shellcheck --external-sources; }

check_python() {
    local venv=$BUILD/ruff-$ruff_version scripts status=0
    if [[ ! -x $venv/bin/ruff ]]; then
        note "Installing ruff $ruff_version into $venv"
        python3 -m venv "$venv" && "$venv/bin/pip" install --quiet "ruff==$ruff_version" || return
    fi
    scripts=$(scripts_of py 'python3?')
    printf %s "$scripts" | each "$venv/bin/ruff" check --quiet || status=1
    printf %s "$scripts" | each "$venv/bin/ruff" format --quiet --diff || status=1
    return "$status"
}

# A source that this build leaves out borrows a neighbour's flags, which is no use if it needs CUDA's headers.
checkable_sources() {
    local file
    files '*.cpp' | while read -r file; do
        if [[ $(build_fact cuda) == ON ]] || grep -qF "/$file\"" "$BUILD/compile_commands.json"; then
            echo "$file"
        else
            note "Not checked, as this build has no CUDA: $file"
        fi
    done
}

# The compile commands are the compiler's, whose warnings are not clang's.
check_tidy() {
    scripts/configure.sh tests || return
    checkable_sources |
        each --max-procs "$JOBS" --max-args 1 clang-tidy -p "$BUILD" --quiet \
            --extra-arg=-Wno-unknown-warning-option --extra-arg=-Wno-error 2>&1 |
        sed -E '/^[0-9]+ warnings? generated\.$/d'
}

(($# > 0)) || set -- format shell python tidy
failed=()
for check in "$@"; do
    note "lint: $check"
    "check_$check" || failed+=("$check")
done
((${#failed[@]} == 0)) || die "lint failed: ${failed[*]}"
