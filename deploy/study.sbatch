#!/usr/bin/env bash
# A whole study in one allocation. From the voicedask folder, after deploy/stage.sh:
#     sbatch deploy/study.sbatch SOURCE --out results [options]
# For several nodes, add --nodes=N to sbatch and --cluster allocation to the options.
# If the time runs out, submit it again: finished work is kept.
#SBATCH --job-name=voicedask
#SBATCH --nodes=1
#SBATCH --ntasks-per-node=1
#SBATCH --cpus-per-task=8
#SBATCH --mem=20G
#SBATCH --time=08:00:00
#SBATCH --output=voicedask-%j.log
set -euo pipefail
umask 077
export HF_HUB_OFFLINE=1
exec "${VOICEDASK_PYTHON:-.venv/bin/python}" -m pipelines.study "$@"
