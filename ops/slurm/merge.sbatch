#!/usr/bin/env bash
#SBATCH --job-name=wavediff-merge
# Follows the array that `submit` makes. It fails, after merging, if a shard did not finish.
set -euo pipefail
shopt -s nullglob
work=$1 shards=$2 database=$3
"$WAVEDIFF" merge "$work"/shard-*.db --db "$database"
finished=("$work"/shard-*.done)
if [ ${#finished[@]} -ne "$shards" ]; then
    echo "Only ${#finished[@]} of $shards shards finished; their logs are in $work." >&2
    exit 1
fi
rm -f "$work"/*.db "$work"/*.done
