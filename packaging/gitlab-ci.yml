# A job for .gitlab-ci.yml. Set the variable RETRYLINT_WHEEL to the path or URL of a Linux wheel.
retrylint:
  image: python:3.13-slim
  script:
    - pip install "$RETRYLINT_WHEEL"
    - retrylint check --format gitlab --output-file code-quality.json --fail-on never
    - retrylint check
  artifacts:
    when: always
    reports:
      codequality: code-quality.json
