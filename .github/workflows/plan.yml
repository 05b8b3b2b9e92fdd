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
        description: A URL to install abreast from. By default, the variable ABREAST_SOURCE or else this workflow's commit.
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

permissions: {}

defaults:
  run:
    shell: bash

jobs:
  plan:
    name: plan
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
    steps:
      - uses: astral-sh/setup-uv@20cfd1bf945f4377ade1205e4dbc17946fc9a30d # v10.0.1
        with:
          version: 0.12.21
          python-version: "3.12"
          enable-cache: false
          ignore-empty-workdir: true
      - name: Plan
        id: plan
        run: uvx --from "abreast @ $SOURCE" --with="$PLUGINS" abreast plan >"$RUNNER_TEMP/plan.json"
        env:
          GITHUB_TOKEN: ${{ github.token }}
          PLUGINS: ${{ inputs.plugins }}
          SOURCE: ${{ inputs.source || vars.ABREAST_SOURCE || format('git+{0}/{1}@{2}', github.server_url, job.workflow_repository, job.workflow_sha) }}
      - uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        if: ${{ !cancelled() && steps.plan.outputs.jobs != '' }}
        with:
          name: abreast-jobs-${{ github.run_attempt }}
          path: ${{ runner.temp }}/plan.json
