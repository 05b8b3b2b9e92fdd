# Says which of a repository's own jobs to start. docs/workflows.md describes it.
name: abreast plan (reusable)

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
    outputs:
      jobs:
        description: A JSON list of the jobs to start.
        value: ${{ jobs.plan.outputs.jobs }}
      benchmarks:
        description: A JSON list of the targets to time.
        value: ${{ jobs.plan.outputs.benchmarks }}
      head:
        description: The commit to build and test.
        value: ${{ jobs.plan.outputs.head }}
      base:
        description: The commit that it is compared with, if any.
        value: ${{ jobs.plan.outputs.base }}
      pull-request:
        description: The number of the pull request, if the run is for one.
        value: ${{ jobs.plan.outputs.pull-request }}
      trusted:
        description: '"true" if the run has only merged code, and so may write to shared caches.'
        value: ${{ jobs.plan.outputs.trusted }}

permissions: {}

env:
  ABREAST_PINS: abreast-pins-${{ github.run_id }}-${{ github.run_attempt }}

defaults:
  run:
    shell: bash

jobs:
  plan:
    name: plan
    if: github.event.pull_request.state != 'closed'
    runs-on: ${{ inputs.runs-on }}
    timeout-minutes: 30
    permissions:
      actions: read # Earlier runs' plans.
      contents: read
      pull-requests: read # The live description and labels.
    outputs:
      jobs: ${{ steps.plan.outputs.jobs }}
      benchmarks: ${{ steps.plan.outputs.benchmarks }}
      head: ${{ steps.plan.outputs.head }}
      base: ${{ steps.plan.outputs.base }}
      pull-request: ${{ steps.plan.outputs.pull-request }}
      trusted: ${{ steps.plan.outputs.trusted }}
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
      - name: Plan
        id: plan
        run: uvx -c "$RUNNER_TEMP/$ABREAST_PINS/constraints.txt" --from "abreast @ $SOURCE" --with="$PLUGINS" abreast plan >"$RUNNER_TEMP/plan.json"
        env:
          GITHUB_TOKEN: ${{ github.token }}
          PLUGINS: ${{ inputs.plugins }}
          SOURCE: ${{ inputs.source || format('git+{0}/{1}@{2}', github.server_url, job.workflow_repository, job.workflow_sha) }}
      - uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        if: ${{ !cancelled() && steps.plan.outputs.jobs != '' }}
        with:
          name: abreast-jobs-${{ github.run_attempt }}
          path: ${{ runner.temp }}/plan.json
