#!/usr/bin/env bash
# verified_times.sh BUILD [ROUNDS] compares the times that the default allreduce sweep reports with those of -c 0, on
# 2 ranks in host memory. The two take turns. Exits with 1 if the median row differs by more than 10%.
set -euo pipefail
shopt -s inherit_errexit

(($# == 1 || $# == 2)) || { echo "usage: ${0##*/} BUILD [ROUNDS]" >&2 && exit 2; }
program=$1/bin/allreduce_test rounds=${2:-7}
mpirun=$(sed -n 's/^mpiexec=//p' "$1/build-facts.txt")

# sweep CHECKS prints "SIZE PLACEMENT CHECKS MICROSECONDS" for each row.
sweep() {
    "$mpirun" -np 2 "$program" --backend mpi --results none -c "$1" |
        awk -v checks="$1" '/^ *[0-9]+ / { print $1, "out", checks, $6; print $1, "in", checks, $10 }'
}

for ((round = 0; round < rounds; ++round)); do
    sweep $((round % 2))
    sweep $((1 - round % 2))
done | sort -k1,1n -k2,2 -k3,3n -k4,4g | awk -v middle=$(((rounds + 1) / 2)) '
    ++count[$1, $2, $3] != middle { next }
    $3 == 0 { unverified = $4; next }
    { printf "%10d %-3s %12.2f %12.2f %6.3f\n", $1, $2, $4, unverified, $4 / unverified }' |
    awk '
    BEGIN { printf "%14s %12s %12s %6s\n", "size (B)", "default (us)", "-c 0 (us)", "ratio" }
    {
        print
        for (i = ++rows[$2]; i > 1 && ratios[$2, i - 1] > $5; --i) ratios[$2, i] = ratios[$2, i - 1]
        ratios[$2, i] = $5
    }
    END {
        for (placement in rows) {
            n = rows[placement]; median = (ratios[placement, int((n + 1) / 2)] + ratios[placement, int(n / 2) + 1]) / 2
            holds = median >= 0.9 && median <= 1.1; missed += !holds
            printf "median over sizes, %s: %.3f, %s\n", (placement == "in" ? "in place" : "out of place"), median, (holds ? "holds" : "MISSED")
        }
        exit (missed > 0 || NR == 0)
    }'
