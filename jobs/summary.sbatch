#!/usr/bin/env bash
# Summarizes a sweep, however it ended, and fails unless all of it ran and passed.
#
#     sbatch --dependency=afterany:JOB jobs/summary.sbatch SWEEP.yaml DIR [--baseline DIR]
#
#SBATCH --job-name=tluforge-summary
#SBATCH --ntasks=1
#SBATCH --time=00:30:00
#SBATCH --mail-type=FAIL
set -euo pipefail

# Slurm runs a copy of this script, but remembers its path, and its arguments after that.
jobs=$(squeue -h -j "$SLURM_JOB_ID" -o %o | sed -En '1s|/[^/]*\.sbatch( .*)?$||p')
# shellcheck source=jobs/common.sh
source "$jobs/common.sh"

"$tluforge" sweep "${1:?name a sweep file}" -o "${2:?name its folder}" --summarize "${@:3}"
