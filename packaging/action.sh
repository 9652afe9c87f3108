#!/usr/bin/env bash
# The GitHub Action's one step: installs retrylint for this job, then runs it.
set -euo pipefail

home="$RUNNER_TEMP/retrylint"
if [[ -n $INPUT_WHEEL ]]; then
    python3 -m pip install --quiet --no-deps --upgrade --target "$home" "$INPUT_WHEEL"
else
    cargo install --quiet --locked --path "$GITHUB_ACTION_PATH" --root "$home"
fi

command=("$home/bin/retrylint" check --format "$INPUT_FORMAT")
if [[ -n $INPUT_OUTPUT_FILE ]]; then
    command+=(--output-file "$INPUT_OUTPUT_FILE")
fi
if [[ -n ${INPUT_SINCE:-} ]]; then
    command+=("--since=$INPUT_SINCE")
fi
# The words are split, and a glob among them is left for retrylint to read.
set -f
# shellcheck disable=SC2206
command+=($INPUT_ARGS --)
while IFS= read -r path; do
    if [[ -n $path ]]; then
        command+=("$path")
    fi
done <<<"$INPUT_PATHS"
exec "${command[@]}"
