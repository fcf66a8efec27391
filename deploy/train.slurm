#!/usr/bin/env bash
# SDPG on 64 ranks. Submit it with `sbatch deploy/train.slurm`, from a folder that every node can read.
#SBATCH --job-name=saccade
#SBATCH --ntasks=64
#SBATCH --cpus-per-task=1
#SBATCH --mem-per-cpu=1G
#SBATCH --time=00:30:00
#SBATCH --requeue
#SBATCH --open-mode=append
set -euo pipefail

# A requeued job keeps its id, and so goes on from its checkpoint and adds to its log.
run=runs/slurm/$SLURM_JOB_ID
resume=()
[[ -f $run/checkpoint.safetensors ]] && resume=(--resume)

mpirun -n "$SLURM_NTASKS" saccade-lab train --task hopper --minutes "${MINUTES:-20}" --out "$run" "${resume[@]}" \
    --threads "$SLURM_CPUS_PER_TASK" \
    --set rollout.groups=$((16 * SLURM_NTASKS)) \
    --set critic.samples=$((256 * SLURM_NTASKS)) --set critic.minibatch=$((32 * SLURM_NTASKS))
