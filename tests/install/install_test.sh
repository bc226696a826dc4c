#!/usr/bin/env bash
# install_test.sh BUILD installs and packages that build, and uses the results with the build folder hidden.
# shellcheck source=tests/install/private_mounts.sh
source "$(dirname "$0")/private_mounts.sh"
# shellcheck source=tests/setup/expect.sh
source "$(dirname "$0")/../setup/expect.sh"
# shellcheck source=tests/install/usable.sh
source "$source_dir/tests/install/usable.sh"
build=$(realpath "$1")
mpi_bin=$(dirname "$(sed -n 's/^mpiexec=//p' "$build/build-facts.txt")")
prefix=$scratch/moved
others=$mpi_bin:/usr/bin:/bin

set_up() { :; }

lacks() { ! command -v "$1" >/dev/null && echo "skipped, without $1:"; }

test_an_installation_works_after_it_is_moved() {
    expect_usable "$prefix/bin:$others" "$prefix/share/rollcall/jobs"
    expect_exit 0 "$prefix/libexec/rollcall/compat/all_reduce_perf" --backend mpi -b 8 -e 8
    expect_exit 0 find "$prefix" -name libnccl-tuner-rollcall.so -exec "$source_dir/tests/tuner_plugin/linkage_test.sh" {} \; -print
    expect_output '/lib.*/libnccl-tuner-rollcall\.so$'
}

test_the_package_names_what_it_needs_and_works_unpacked() {
    [[ -n $package ]] || { echo "skipped, since this build makes no package:" && return; }
    expect_exit 0 dpkg-deb --field "$package" Depends
    expect_output 'libhdf5'
    expect_output 'libyaml-cpp'
    expect_exit 0 dpkg-deb --contents "$package"
    expect_output ' \./usr/share/man/man1/rollcall\.1'
    expect_no_output ' \./usr/local|^.....w[^ ]* [^>]*$|^.......-'
    expect_output ' \./usr/lib.*/libnccl-tuner-rollcall\.so$'
    expect_output '^-rwxr-xr-x .*/jobs/gpu_selfcheck\.sh$'
    dpkg-deb --extract "$package" root
    expect_usable "$PWD/root/usr/bin:$others" root/usr/share/rollcall/jobs
}

test_the_manuals_pages_link_to_each_other() {
    local page link
    for page in "$prefix"/share/doc/rollcall/{README.md,docs/*.md}; do
        expect_exit 0 cat "$page"
        while read -r link; do
            [[ -f ${page%/*}/$link ]] || fail "$link, from $page"
        done < <(grep -oP '\]\(\K[^):#]+\.md' "$page")
    done
}

test_the_module_file_puts_the_programs_on_the_path() {
    local modules=/usr/share/modules/init/bash
    [[ -f $modules ]] || { echo "skipped, without Environment Modules:" && return; }
    mkdir -p site/rollcall
    ln -s "$prefix"/share/modulefiles/rollcall/* site/rollcall
    # shellcheck disable=SC2016
    expect_exit 0 bash -c '. "$0" && module use site && module load rollcall && type -p rollcall && ls "$ROLLCALL_JOBS"' "$modules"
    expect_output "^$prefix/bin/rollcall$"
    expect_output '^gpu_selfcheck.sh$'
}

test_each_man_page_is_valid_and_has_every_flag_of_the_help() {
    local page command flag
    if lacks groff; then return; fi
    for command in "$prefix"/bin/*_test rollcall $("$prefix/bin/rollcall" --help | sed -nE '/^Subcommands/I,/^$/s/^  ([a-z]+) .*/rollcall-\1/p'); do
        page=$prefix/share/man/man1/${command##*/}.1
        expect_exit 0 groff -man -ww -z "$page"
        expect_no_output .
        read -ra command <<<"$(basename "$page" .1 | tr - ' ')"
        expect_exit 0 groff -man -Tascii -P-cbou "$page"
        for flag in $("$prefix/bin/${command[0]}" "${command[@]:1}" --help | grep -oE -- '--[a-z][a-z0-9_-]+'); do
            [[ $flag == --help || $flag == --version || $output == *"$flag"* ]] || fail "$flag in $page"
        done
    done
    [[ $page == *rollcall-*.1 ]] || fail "the subcommands' pages"
}

# offers WORD... prints bash's completions of the last word.
offers() {
    COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
    _rollcall "$1" "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"
    echo "<${COMPREPLY[*]}>"
}

expect_offer() {
    expect_exit 0 offers "${@:2}"
    [[ $output == "<$1>" ]] || fail "<$1> for: ${*:2}"
}

test_bash_completes_subcommands_tests_flags_and_values() {
    # shellcheck source=/dev/null
    source "$prefix/share/bash-completion/completions/fabric_test"
    expect_offer "report recover" rollcall re
    expect_offer "fabric" rollcall run fa
    expect_offer "--hosts --hostfile" rollcall run allreduce --host
    expect_offer "--min-busbw" rollcall run --hosts a,b allreduce -- --min-
    expect_offer "--all-pairs" rollcall run fabric -- --all-
    expect_offer "" rollcall run -- allreduce --min-
    expect_offer "md json html" rollcall report --format ""
    expect_offer "mpi" build/bin/gather_test --backend = m
    expect_offer "srun ssh" rollcall run --launcher s
    expect_offer "torchrun" allreduce_test --launcher t
    expect_offer "max min mulsum" allreduce_test -o m
    expect_offer "" allreduce_test --csv ""
    expect_offer "" allreduce_test --results n
    expect_offer "--version" rollcall --v
}

cmake --install "$build" --prefix "$scratch/first" >/dev/null && mv "$scratch/first" "$prefix" || exit
package=""
if command -v dpkg-shlibdeps >/dev/null && [[ $mpi_bin == /usr/bin ]]; then
    package=$(umask 077 && BUILD=$build "$source_dir/scripts/deb.sh" "$scratch") || exit
fi
mount -t tmpfs hidden "$build" || skip "the build folder cannot be hidden here"
run_tests
