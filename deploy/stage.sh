#!/usr/bin/env bash
# On a login node: install voicedask with every extra into .venv, and download the models that a run needs.
#     deploy/stage.sh PIPELINE SOURCE [options]
# Compute nodes then need no internet, as long as they see this folder and $HF_HOME (~/.cache/huggingface).
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
[ -x "$root/.venv/bin/python" ] || "${PYTHON:-python3}" -m venv "$root/.venv"
"$root/.venv/bin/python" -m pip install --quiet --editable "${root}[${EXTRAS:-all}]"
exec "$root/.venv/bin/voicedask" "$@" --stage
