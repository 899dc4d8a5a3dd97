#!/usr/bin/env bash
# Compiles one model, and survives preemption and the time limit.
#
#     sbatch jobs/compile.sbatch MODEL OUT.h5 [options]
#
#SBATCH --job-name=tluforge-compile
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

model=${1:?name a model} artifact=${2:?name the artifact to write}
state=$artifact.state
status=0
run_resumably compile "$model" -o "$artifact" --state "$state" "${@:3}" || status=$?
if ((status <= 1)) && [[ $artifact -nt $state/identity.json ]]; then
    rm -f -- "$state"/{spool,identity.json,.lock}
    rmdir --ignore-fail-on-non-empty -- "$state"
fi
exit "$status"
