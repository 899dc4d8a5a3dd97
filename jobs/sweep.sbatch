#!/usr/bin/env bash
# Runs a sweep, with a share of its runs for each task of an array.
#
#     sbatch [--array=1-N] jobs/sweep.sbatch SWEEP.yaml DIR [--baseline DIR]
#
#SBATCH --job-name=tluforge-sweep
#SBATCH --array=1-2
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=1
#SBATCH --cpus-per-task=2
#SBATCH --time=04:00:00
#SBATCH --signal=USR1@120
#SBATCH --requeue
#SBATCH --open-mode=append
set -euo pipefail

# Slurm runs a copy of this script, but remembers its path, and its arguments after that.
jobs=$(squeue -h -j "$SLURM_JOB_ID" -o %o | sed -En '1s|/[^/]*\.sbatch( .*)?$||p')
# shellcheck source=jobs/common.sh
source "$jobs/common.sh"

first=${SLURM_ARRAY_TASK_MIN:?submit it as an array}
shard=$(((SLURM_ARRAY_TASK_ID - first) / SLURM_ARRAY_TASK_STEP + 1))
run_resumably sweep "${1:?name a sweep file}" -o "${2:?name the folder to write}" \
    --shard "$shard/$SLURM_ARRAY_TASK_COUNT" "${@:3}"
