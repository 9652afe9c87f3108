name: retrylint
description: Find retry misuse in Python and Rust code that calls LLM and HTTP APIs
branding:
  icon: repeat
  color: orange

inputs:
  paths:
    description: Where to report, one path a line
    default: .
  args:
    description: More options for `retrylint check`, separated by spaces
    default: ""
  since:
    description: Report only what got worse since this commit. It needs a checkout with `fetch-depth` 0.
    default: ""
  format:
    description: The output format; `github` annotates the pull request
    default: github
  output-file:
    description: Write the findings to this file, as a SARIF upload needs
    default: ""
  wheel:
    description: The path or URL of a retrylint wheel. Without one, retrylint is built with cargo.
    default: ""

runs:
  using: composite
  steps:
    - shell: bash
      # The inputs travel in the environment, so the shell never reads them as code.
      env:
        INPUT_PATHS: ${{ inputs.paths }}
        INPUT_ARGS: ${{ inputs.args }}
        INPUT_SINCE: ${{ inputs.since }}
        INPUT_FORMAT: ${{ inputs.format }}
        INPUT_OUTPUT_FILE: ${{ inputs.output-file }}
        INPUT_WHEEL: ${{ inputs.wheel }}
      run: bash "$GITHUB_ACTION_PATH/packaging/action.sh"
