#!/usr/bin/env bash
# Sets Rollcall's times beside those of nccl-tests, on the GPUs of this host.
set -euo pipefail

rounds=3
tolerance_percent=5

usage() {
    cat <<END
usage: ${0##*/} ROLLCALL_TEST NCCL_TESTS_PROGRAM [FLAG...]

Runs the two programs in turns, $rounds times, and prints the median out-of-place time at each size: that of nccl-tests,
Rollcall's, and Rollcall's with -c 0, whose calls reuse their buffers as those of nccl-tests do. The flags go to both
programs (default: -g 1 -b 256K -e 8G -f 32).
Exits with 1 if a time of Rollcall's default differs by more than $tolerance_percent%, with 2 on bad arguments, and with 4 if a program fails.

  ${0##*/} build/bin/sendrecv_test ~/nccl-tests/build/sendrecv_perf
END
}

die() {
    echo "error: $2" >&2
    exit "$1"
}

# times_of NAME COMMAND... prints "NAME SIZE MICROSECONDS" for each row. INCOMPLETE is let pass: the largest size may not fit.
times_of() {
    local log status=0
    log=$("${@:2}" 2>&1 </dev/null) || status=$?
    ((status == 0)) || grep -q '^# Verdict: INCOMPLETE' <<<"$log" || die 4 "this failed: ${*:2}"$'\n'"$(tail <<<"$log")"
    awk -v name="$1" '$1 ~ /^[0-9]+$/ && $6 + 0 > 0 { print name, $1, $6 }' <<<"$log"
}

[[ ${1:-} != -h && ${1:-} != --help ]] || { usage && exit; }
(($# >= 2)) || die 2 "name a test of Rollcall's and the program of nccl-tests to compare it with. See --help."
for program in "$1" "$2"; do command -v "$program" >/dev/null || die 2 "$program is not a program."; done
ours=("$1" --backend nccl --placement out --results none) theirs=$2 flags=("${@:3}")
((${#flags[@]} > 0)) || flags=(-g 1 -b 256K -e 8G -f 32)

figures=$(for ((round = 0; round < rounds; ++round)); do
    times_of theirs "$theirs" "${flags[@]}" || exit
    times_of verified "${ours[@]}" "${flags[@]}" || exit
    times_of unverified "${ours[@]}" "${flags[@]}" -c 0 || exit
done)

sort -k2,2n -k3,3g <<<"$figures" | awk -v tolerance="$tolerance_percent" '
    function median(name, size) { return times[name, size, int((count[name, size] + 1) / 2)] }
    { times[$1, $2, ++count[$1, $2]] = $3; if (!seen[$2]++) sizes[++total] = $2 }
    END {
        printf "%12s %12s %12s %6s %12s %6s\n", "size (B)", "nccl-tests", "Rollcall", "ratio", "with -c 0", "ratio"
        for (i = 1; i <= total; ++i) {
            size = sizes[i]; theirs = median("theirs", size); ours = median("verified", size); plain = median("unverified", size)
            if (!theirs || !ours || !plain) continue
            printf "%12s %12.2f %12.2f %6.2f %12.2f %6.2f\n", size, theirs, ours, ours / theirs, plain, plain / theirs
            off = 100 * (ours > theirs ? ours - theirs : theirs - ours) / theirs
            if (!compared++ || off > worst) { worst = off; worst_size = size }
        }
        if (!compared) { print "error: the programs printed no size in common." > "/dev/stderr"; exit 4 }
        printf "largest difference: %.1f%% at %s B%s\n", worst, worst_size, (worst > tolerance ? ": DIFFERS" : "")
        exit (worst > tolerance)
    }'
