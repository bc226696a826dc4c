#!/usr/bin/env bash
# peer.sh BUILD OSU_ALLREDUCE [ROUNDS] holds allreduce_test against the OSU micro-benchmarks' osu_allreduce, on 2 ranks.
# The two take turns, and their medians are compared. Exits with 1 if a target is missed.
set -euo pipefail
shopt -s inherit_errexit

die() {
    echo "error: $*" >&2
    exit 2
}

(($# == 2 || $# == 3)) || die "usage: ${0##*/} BUILD OSU_ALLREDUCE [ROUNDS]"
ours=$(realpath -m "$1/bin/allreduce_test") peer=$(realpath -m "$2") rounds=${3:-7}
[[ -x $ours ]] || die "$ours is not built. Run make."
[[ -f $peer && -x $peer ]] || die "$peer is not a program. Give the path of osu_allreduce."
[[ $rounds =~ ^[1-9][0-9]*$ && $rounds -ge 5 ]] || die "a median needs 5 rounds or more, not '$rounds'."
[[ -x /usr/bin/time ]] || die "GNU time is needed, as /usr/bin/time."
mpirun=$(sed -n 's/^mpiexec=//p' "$1/build-facts.txt")

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
missed=0

# Sets log, or ends the comparison: the time of a run that failed means nothing.
launch() {
    if ! log=$("$mpirun" -np 2 "$@" 2>&1) || grep -qi 'fail' <<<"$log"; then die "this run failed: $*"$'\n'"$log"; fi
}

whole_process_s() {
    local started=${EPOCHREALTIME/,/.}
    launch "$@"
    awk -v from="$started" -v to="${EPOCHREALTIME/,/.}" 'BEGIN { print to - from }'
}

latency_us() {
    launch "$@"
    awk '/^ *[0-9]+ / { print (NF > 5 ? $6 : $2) }' <<<"$log"
}

peak_mib() {
    rm -f peaks
    launch /usr/bin/time -a -o peaks -f %M "$@"
    sort -n peaks | awk 'END { print $1 / 1024 }'
}

# Prints the median, the least and the most of a file's numbers.
spread() { sort -g "$1" | awk '{ v[NR] = $1 } END { print (v[int((NR + 1) / 2)] + v[int(NR / 2) + 1]) / 2, v[1], v[NR] }'; }

# compare TITLE MEASURE TARGET OUR_FLAGS PEER_FLAGS
# TARGET is an awk condition on ours, peer, and the peer's least and most.
compare() {
    local round our_flags peer_flags
    read -ra our_flags <<<"--backend mpi --placement out $4"
    read -ra peer_flags <<<"-T mpi_float $5"
    rm -f our-figures peer-figures
    for ((round = 0; round < rounds; ++round)); do
        if ((round % 2 == 0)); then "$2" "$ours" "${our_flags[@]}" >>our-figures; fi
        "$2" "$peer" "${peer_flags[@]}" >>peer-figures
        if ((round % 2 == 1)); then "$2" "$ours" "${our_flags[@]}" >>our-figures; fi
    done
    echo "$(spread our-figures) $(spread peer-figures)" | awk -v title="$1" "{
        ours = \$1; peer = \$4; least = \$5; most = \$6; holds = ($3)
        printf \"%-34s %10.2f %10.2f %22s %6.3f  %s\\n\", title, ours, peer, sprintf(\"%.2f to %.2f\", least, most),
            ours / peer, holds ? \"holds\" : \"MISSED\"
        exit !holds
    }" || missed=1
}

printf '%-34s %10s %10s %22s %6s\n' "medians of $rounds" Rollcall OSU "OSU's spread" ratio
sweep="-b 8 -e 64M -n 20 -w 1" peer_sweep="-m 8:$((64 << 20)) -i 20 -x 1"
compare "sweep, default, HDF5 (s)" whole_process_s 'ours <= 0.25 * peer' "$sweep" "$peer_sweep -c -u 0"
compare "sweep, --check-every (s)" whole_process_s 'ours <= 0.33 * peer' "$sweep --check-every" "$peer_sweep -c -u 0"
compare "sweep, -c 0, HDF5 (s)" whole_process_s 'ours <= 1.15 * peer' "$sweep -c 0" "$peer_sweep"
close='(ours >= 0.95 * peer && ours <= 1.05 * peer) || (ours >= least && ours <= most)'
for size_and_calls in 8:20000 65536:2000 67108864:20; do
    size=${size_and_calls%:*} calls=${size_and_calls#*:}
    compare "latency at $size B (us)" latency_us "$close" "-z 3 --size $size -n $calls -w $((calls / 10))" \
        "-m $size:$size -i $calls -x $((calls / 10))"
done
# OSU holds two buffers too, so the difference is what Rollcall adds to those and to MPI's own.
size=$((256 << 20))
compare "peak memory at 256 MiB (MiB)" peak_mib 'ours <= peer + 64' "--size $size -n 1 --check-every" \
    "-m $size:$size -i 1 -x 1"
((missed == 0))
