# Posts the answer of a bisection that a comment has asked for.
name: abreast answer (reusable)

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
  answer:
    name: answer
    runs-on: ${{ inputs.runs-on }}
    timeout-minutes: 30
    permissions:
      actions: read # The bisection's artifact.
      contents: read
      issues: write # The reply.
      pull-requests: write # The reply.
    steps:
      - uses: astral-sh/setup-uv@20cfd1bf945f4377ade1205e4dbc17946fc9a30d # v10.0.1
        with:
          version: 0.12.21
          python-version: "3.12"
          enable-cache: false
          ignore-empty-workdir: true
      - name: Fetch the pinned versions
        run: |
          uv venv --quiet --clear --no-project --project "$RUNNER_TEMP" "$RUNNER_TEMP/$ABREAST_PINS"
          uv pip install --quiet --project "$RUNNER_TEMP" --python "$RUNNER_TEMP/$ABREAST_PINS" --no-deps "abreast @ $SOURCE"
          cp "$RUNNER_TEMP/$ABREAST_PINS"/lib/*/site-packages/abreast/data/constraints.txt "$RUNNER_TEMP/$ABREAST_PINS"
        env:
          SOURCE: ${{ inputs.source || format('git+{0}/{1}@{2}', github.server_url, job.workflow_repository, job.workflow_sha) }}
      - name: Answer
        run: uvx -c "$RUNNER_TEMP/$ABREAST_PINS/constraints.txt" --from "abreast @ $SOURCE" --with="$PLUGINS" abreast ci answer
        env:
          GITHUB_TOKEN: ${{ github.token }}
          PLUGINS: ${{ inputs.plugins }}
          SOURCE: ${{ inputs.source || format('git+{0}/{1}@{2}', github.server_url, job.workflow_repository, job.workflow_sha) }}
