#!/usr/bin/env bash
# What the job scripts share. They set `jobs` to this folder.

tluforge=${TLUFORGE:-${jobs:?}/../build/tluforge}
[[ -x $tluforge || -n ${TLUFORGE:-} ]] || tluforge=tluforge

# Runs tluforge on every task of the job, each with a thread for each of its cores. If it stops on
# the warning that time is nearly up, the job goes back into the queue to resume.
run_resumably() {
    local status=0
    export OMP_NUM_THREADS=${SLURM_CPUS_PER_TASK:-1}
    # srun does not inherit --cpus-per-task, and would bind all the threads of a rank to one core.
    srun --mpi=pmix --cpus-per-task="$OMP_NUM_THREADS" "$tluforge" "$@" || status=$?
    # 138 is the same warning, to a rank that had not yet started.
    if ((status == 75 || status == 138)); then
        requeue
    fi
    return "$status"
}

# As sbatch, but the new job inherits nothing that Slurm set to describe this one. It would take
# those variables for its own: this job's SLURM_MEM_PER_CPU, say, stops its srun if it has --mem.
submit() (
    for name in "${!SLURM_@}" "${!SLURMD_@}"; do
        case $name in
        # These are the user's or the site's.
        SLURM_CONF* | SLURM_CLUSTERS | SLURM_JWT | SLURM_MPI_TYPE | SLURM_PMIX_* | SLURM_HINT) ;;
        *) unset "$name" ;;
        esac
    done
    sbatch "$@"
)

requeue() {
    local job=$SLURM_JOB_ID
    # The last task of an array has the number of the whole array.
    [[ -z ${SLURM_ARRAY_TASK_ID:-} ]] || job=${SLURM_ARRAY_JOB_ID}_$SLURM_ARRAY_TASK_ID
    if ((${SLURM_RESTART_COUNT:-0} >= ${TLUFORGE_RESTARTS:-50})); then
        echo "Not requeued, after ${SLURM_RESTART_COUNT:-0} restarts; give the job more --time" >&2
    elif [[ $(squeue --noheader --jobs "$job" --format %T) == RUNNING ]]; then # and not cancelled
        scontrol requeue "$job"
    fi
}
