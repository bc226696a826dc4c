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

# Prints the sources of a build: those that it joins, as one file a target, and the rest by themselves.
sources_of() { sed -n 's/^ *"file": "\(.*\.c[px][px]\)",\{0,1\}$/\1/p' "$1/compile_commands.json" | sort -u; }

# Nearly all of clang-tidy's time goes on library headers, so it reads each target as one file. Its analyser looks into
# the files that such a one includes only if its path holds the word UnifiedSource. Following every call deeply into
# those headers would take it twice as long, so it stays shallow.
check_tidy() {
    local joined=$BUILD/UnifiedSource roots tidy=clang-tidy
    if have "$quick_tidy"; then tidy=$quick_tidy; fi
    BUILD=$joined CMAKE_ARGS="${CMAKE_ARGS:-} -DCMAKE_UNITY_BUILD=ON" scripts/configure.sh tests || return
    [[ $(BUILD=$joined build_fact cuda) == ON ]] || note "This build has no CUDA, so the NCCL back end and its tests are not checked."
    sed -i 's/ -fvect-cost-model=[a-z]*//' "$joined/compile_commands.json" # GCC's alone
    # The one source that a build with CUDA leaves out borrows another's flags, which may lack its include roots.
    roots=("$joined"/include/*)
    { sources_of "$joined" && echo "$PWD/src/vendors/nvidia/without_cuda.cpp"; } |
        each --max-procs "$JOBS" --max-args 1 "$tidy" -p "$joined" --config-file=.clang-tidy --quiet "${roots[@]/#/--extra-arg=-I}" \
            --extra-arg=-Wno-{unknown-warning-option,error} --extra-arg={-Xclang,-analyzer-config,-Xclang,mode=shallow} 2>&1 |
        sed --unbuffered -E '/^[0-9]+ warnings? generated\.$/d'
}

(($# > 0)) || set -- format shell python tidy
failed=()
for check in "$@"; do
    note "lint: $check"
    "check_$check" || failed+=("$check")
done
((${#failed[@]} == 0)) || die "lint failed: ${failed[*]}"
