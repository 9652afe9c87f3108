# Both run as one process, because every run reads the whole project around the staged files.
- id: retrylint
  name: retrylint
  description: Find retry misuse. Builds retrylint from this repository, which needs Rust.
  entry: retrylint check --force-exclude
  language: python
  types_or: [python, jupyter, rust]
  require_serial: true
  minimum_pre_commit_version: "2.9.2"

- id: retrylint-system
  name: retrylint
  description: Find retry misuse with the retrylint that is on PATH, such as one from a wheel.
  entry: retrylint check --force-exclude
  language: system
  types_or: [python, jupyter, rust]
  require_serial: true
  minimum_pre_commit_version: "2.9.2"
