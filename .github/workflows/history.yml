# Stores the results of a finished run after a merge or on a schedule. docs/history.md describes it.
name: abreast history (reusable)

on:
  workflow_call:
    inputs:
      runs-on:
        description: The runner label for the jobs that run none of the repository's code.
        type: string
        default: ubuntu-latest
      plugins:
        description: Packages that add engines, as pip requirements between commas. Give names or URLs, not paths.
        type: string
        default: ""
      source:
        description: A URL to install abreast from. By default, this workflow's commit.
        type: string
        default: ""

permissions: {}

env:
  ABREAST_PINS: abreast-pins-${{ github.run_id }}-${{ github.run_attempt }}

defaults:
  run:
    shell: bash

jobs:
  store:
    name: store
    if: contains(fromJSON('["push", "schedule"]'), github.event.workflow_run.event) && github.event.workflow_run.head_repository.full_name == github.repository
    # No concurrency group: it would cancel a waiting job and lose its results. Pushes that race both land.
    runs-on: ${{ inputs.runs-on }}
    timeout-minutes: 30
    permissions:
      actions: read # The run's results.
      contents: write # The data branch.
    steps:
      - uses: astral-sh/setup-uv@20cfd1bf945f4377ade1205e4dbc17946fc9a30d # v10.0.1
        with:
          version: 0.12.21
          python-version: "3.12"
          enable-cache: false
          ignore-empty-workdir: true
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          sparse-checkout: /abreast.toml
          sparse-checkout-cone-mode: false
          persist-credentials: true # To push the data branch.
      - name: Fetch the pinned versions
        run: |
          uv venv --quiet --clear --no-project --project "$RUNNER_TEMP" "$RUNNER_TEMP/$ABREAST_PINS"
          uv pip install --quiet --project "$RUNNER_TEMP" --python "$RUNNER_TEMP/$ABREAST_PINS" --no-deps "abreast @ $SOURCE"
          cp "$RUNNER_TEMP/$ABREAST_PINS"/lib/*/site-packages/abreast/data/constraints.txt "$RUNNER_TEMP/$ABREAST_PINS"
        env:
          SOURCE: ${{ inputs.source || format('git+{0}/{1}@{2}', github.server_url, job.workflow_repository, job.workflow_sha) }}
      - name: Store the results
        run: uvx -c "$RUNNER_TEMP/$ABREAST_PINS/constraints.txt" --from "abreast @ $SOURCE" --with="$PLUGINS" abreast ci ingest
        env:
          GITHUB_TOKEN: ${{ github.token }}
          PLUGINS: ${{ inputs.plugins }}
          SOURCE: ${{ inputs.source || format('git+{0}/{1}@{2}', github.server_url, job.workflow_repository, job.workflow_sha) }}
