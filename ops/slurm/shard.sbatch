#!/usr/bin/env bash
#SBATCH --job-name=wavediff
#SBATCH --requeue
#SBATCH --open-mode=append
# One task of the array that `submit` makes. When requeued, it goes on where it stopped.
set -euo pipefail
work=$1 shards=$2 shard=$SLURM_ARRAY_TASK_ID
shift 2
database=$work/shard-$shard.db
if [ -e "$work/start.db" ]; then "$WAVEDIFF" merge "$work/start.db" --db "$database"; fi

status=0
"$WAVEDIFF" run "$@" --shard "$shard/$shards" --resume --jobs "${SLURM_CPUS_PER_TASK:-1}" \
    --db "$database" || status=$?
# Slurm requeues after a node fails or a job is preempted, but not when only the program is killed.
if [ $status -gt 128 ] && [ "${SLURM_RESTART_COUNT:-0}" -lt 3 ]; then
    scontrol requeue "${SLURM_ARRAY_JOB_ID}_$shard"
    sleep 60
fi
if [ $status -le 1 ]; then touch "$work/shard-$shard.done"; fi
exit $status
