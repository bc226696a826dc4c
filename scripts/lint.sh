#!/usr/bin/env bash
# lint.sh [format|shell|python|vendor|tidy]... runs those checks (default: all), and fails if any of them does.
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

# Outside src/vendors/nvidia, code may not use NVIDIA's libraries or name its tools and paths. Comments may. So may the
# advice for errors in NCCL's log, which depends on who wrote the log and not on this build.
check_vendor() {
    local libraries='#include [<"](cuda|cublas|nccl\.h|nvml)|\b(cuda|cublas|nccl|nvml)[A-Z]\w*\(|\bcublas::'
    local names='nvidia|libcublas|CUBLAS|CUDA_VISIBLE|0x10de|NVRM|Xid'
    ! files 'src/*.[ch]pp' ':!src/vendors/nvidia' ':!src/nccl_log/cause_table.cpp' |
        each grep --with-filename --line-number --perl-regexp "^((?!//).)*($libraries|$names)" | grep .
}

# Prints the sources of a unity build: one file for each target, and the few files that are compiled separately.
# The test programs are all built from one main.cpp, so files with the same content are printed once.
sources_of() {
    sed -n 's/^ *"file": "\(.*\.c[px][px]\)",\{0,1\}$/\1/p' "$1/compile_commands.json" |
        each sha1sum | sort --unique --key 1,1 | cut -d' ' -f3-
}

# precompile_headers TIDY OUTPUT uses the compiler that was installed with that clang-tidy, since no other's output fits.
precompile_headers() {
    local compiler
    compiler=$(dirname "$(realpath "$(command -v "$1")")")/clang++
    [[ -x $compiler ]] && "$compiler" -std=c++20 -O1 -DNDEBUG -fPIC -w -fpch-instantiate-templates \
        -x c++-header tests/support/precompiled.hpp -o "$2"
}

# Most of clang-tidy's time goes on parsing library headers, so it reads each target as one file, with those headers
# precompiled. The analyser checks the sources that such a file includes only if its path has the word UnifiedSource.
# A few large functions would take most of the analyser's time, so it stays shallow and has a budget for each function.
check_tidy() {
    local unity=$BUILD/UnifiedSource tidy=clang-tidy include_roots flags
    if have "$preferred_tidy"; then tidy=$preferred_tidy; fi
    BUILD=$unity CMAKE_ARGS="${CMAKE_ARGS:-} -DCMAKE_UNITY_BUILD=ON -DCMAKE_DISABLE_PRECOMPILE_HEADERS=ON" \
        scripts/configure.sh tests || return
    [[ $(BUILD=$unity build_fact cuda) == ON ]] || note "This build has no CUDA, so the NCCL back end and its tests are not checked."
    sed -i 's/ -fvect-cost-model=[a-z]*//' "$unity/compile_commands.json" # only GCC has this flag

    # A build with CUDA leaves out one source. clang-tidy gives it another source's flags, which may lack its include roots.
    include_roots=("$unity"/include/*)
    flags=("${include_roots[@]/#/-I}" -Wno-unknown-warning-option -Wno-error -Xclang -analyzer-config -Xclang "mode=shallow,max-nodes=25000")
    if precompile_headers "$tidy" "$unity/headers.pch"; then
        # The targets differ in flags that only matter for generating code, such as -fPIE and -mavx2.
        flags+=(-include-pch "$unity/headers.pch" -Xclang -fno-validate-pch)
    fi
    { sources_of "$unity" && echo "$PWD/src/vendors/nvidia/without_cuda.cpp"; } |
        each --max-procs "$JOBS" --max-args 1 "$tidy" -p "$unity" --config-file=.clang-tidy --quiet \
            "${flags[@]/#/--extra-arg=}" 2>&1 |
        sed --unbuffered -E '/^[0-9]+ warnings? generated\.$/d'
}

(($# > 0)) || set -- format shell python vendor tidy
failed=()
for check in "$@"; do
    note "lint: $check"
    "check_$check" || failed+=("$check")
done
((${#failed[@]} == 0)) || die "lint failed: ${failed[*]}"
