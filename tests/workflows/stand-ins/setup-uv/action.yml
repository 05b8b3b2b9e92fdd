name: setup-uv
description: uv is on PATH already. This is each job's first step, so it is where a runner gets lost, or brings old files.
runs:
  using: composite
  steps:
    - shell: bash
      run: |
        [[ -z $LEG || $LEG != "$FAKE_LOST_JOB" ]]
        if [[ -n $LEG && -n $FAKE_LASTING ]]; then
          mkdir -p "$FAKE_LASTING"/{temp,head,base}
          rm -rf "$RUNNER_TEMP"
          ln -s "$FAKE_LASTING/temp" "$RUNNER_TEMP"
          ln -s "$FAKE_LASTING"/{head,base} .
        fi
