#!/usr/bin/env bash
# Tests the allocation's nodes, and lists the bad and the good ones. Nights that share a file give `rollcall history`.
#   sbatch [SBATCH_OPTION...] check.sbatch [FLAG...]
#   sbatch -N64 --begin=02:00 check.sbatch --results nightly.h5
#SBATCH --job-name=rollcall-check
#SBATCH --nodes=4
#SBATCH --gpus-per-node=8
#SBATCH --ntasks-per-node=8
#SBATCH --cpus-per-task=2
# This must be longer than the check's --time-limit, which is 10 minutes by default.
#SBATCH --time=15
#SBATCH --output=rollcall-check-%j.out
# Slurm requeues a job whose node fails, and would otherwise erase the verdict that names the node.
#SBATCH --open-mode=append
# A node that dies is a finding, and must not end the job.
#SBATCH --no-kill
set -euo pipefail

# A requeued job keeps its id, and must not replace the lists of its earlier attempt.
attempt=$SLURM_JOB_ID${SLURM_RESTART_COUNT:+.$SLURM_RESTART_COUNT}

exec rollcall check --bad-hosts "bad-hosts-$attempt.txt" --good-hosts "good-hosts-$attempt.txt" "$@"
