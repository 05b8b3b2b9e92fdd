name: setup-uv
description: uv is on PATH already. This is each job's first step, so it is where a runner gets lost.
runs:
  using: composite
  steps:
    - shell: bash
      run: '[[ -z $LEG || $LEG != "$FAKE_LOST_JOB" ]]'
