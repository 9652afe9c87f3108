# A job for .gitlab-ci.yml. Set the variable RETRYLINT_WHEEL to the path or URL of a Linux wheel.
retrylint:
  # `--since` needs git, which the slim image lacks.
  image: python:3.13
  variables:
    GIT_DEPTH: 0
    # To fail only on what a merge request makes worse, use $CI_MERGE_REQUEST_DIFF_BASE_SHA.
    RETRYLINT_SINCE: ""
  script:
    - pip install "$RETRYLINT_WHEEL"
    - retrylint check --format gitlab --output-file code-quality.json --fail-on never
    - retrylint check ${RETRYLINT_SINCE:+"--since=$RETRYLINT_SINCE"}
  artifacts:
    when: always
    reports:
      codequality: code-quality.json
