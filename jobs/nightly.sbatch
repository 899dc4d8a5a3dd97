#!/usr/bin/env bash
# Starts tonight's sweep and its summary in ROOT/DATE, and submits itself for the next night.
#
#     sbatch jobs/nightly.sbatch SWEEP.yaml ROOT [sbatch options for the sweep]
#
#SBATCH --job-name=tluforge-nightly
#SBATCH --ntasks=1
#SBATCH --time=00:05:00
#SBATCH --mail-type=FAIL
set -euo pipefail

# Slurm runs a copy of this script, but remembers its path, and its arguments after that.
jobs=$(squeue -h -j "$SLURM_JOB_ID" -o %o | sed -En '1s|/[^/]*\.sbatch( .*)?$||p')
# shellcheck source=jobs/common.sh
source "$jobs/common.sh"

sweep=$(realpath -ms -- "${1:?name a sweep file}")
root=$(realpath -ms -- "${2:?name the folder for all nights}")
name=tluforge-nightly-$(cksum <<<"$root" | cut -d ' ' -f 1)
mkdir -p "$root"
cd "$root" # logs are named from here, since Slurm would read a % in a path as a pattern

# This comes first, so that a bad night does not end the chain. There is only ever one chain.
if [[ -z $(squeue --noheader --me --name "$name" --states PENDING) ]]; then
    submit --job-name "$name" --begin "${TLUFORGE_BEGIN:-01:00}" --dependency singleton \
        --output nightly.log --open-mode append "$jobs/nightly.sbatch" "$sweep" "$root" "${@:3}"
fi
echo "To stop the nights to come: scancel --me --name $name"

night=$(date +%F)
for ((again = 2; ; again++)); do
    [[ -e $night ]] || break
    night=$(date +%F).$again
done
mkdir "$night"
ln -sfn "$night" latest

# The link is followed now, so that accepting a night does not move the baseline under this one.
baseline=()
[[ ! -L baseline ]] || baseline=(--baseline "$root/$(readlink baseline)")

# Even if Slurm refuses the sweep, there is a summary to say that nothing ran.
after=()
if array=$(submit --parsable --output "$night/sweep-%a.log" "${@:3}" \
    "$jobs/sweep.sbatch" "$sweep" "$root/$night" "${baseline[@]}"); then
    after=(--dependency "afterany:${array%%;*}")
fi
submit "${after[@]}" --output "$night/summary.log" \
    "$jobs/summary.sbatch" "$sweep" "$root/$night" "${baseline[@]}"
