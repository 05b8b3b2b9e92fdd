# This project's checks, and abreast on itself.
name: CI

on:
  pull_request:
    types: [opened, synchronize, reopened, edited, labeled, unlabeled]
  push:
    branches: [main]
  merge_group:
  schedule:
    - cron: "17 3 * * 1"
  workflow_dispatch:
    inputs:
      targets:
        description: Targets or presets to time, between commas
        default: default
      models:
        description: Only these models (globs, between commas)
      base:
        description: The ref to compare with (by default, where head left the default branch)
      head:
        description: The ref to measure. With a pull request, the full SHA of its head
      pull-request:
        description: The number of a pull request to measure and comment on

# Only a push cancels a run in progress. A label or an edit waits for it, and then reuses its results.
concurrency:
  group: ${{ github.workflow }}-${{ github.event.pull_request.number || github.run_id }}
  cancel-in-progress: ${{ github.event.action == 'synchronize' && github.run_attempt == '1' }}

permissions: {}

jobs:
  plan:
    uses: ./.github/workflows/plan.yml
    permissions:
      actions: read # Earlier runs' plans.
      contents: read
      pull-requests: read # The live description and labels.

  checks:
    name: checks
    needs: plan
    if: contains(fromJSON(needs.plan.outputs.jobs), 'checks')
    runs-on: ubuntu-latest
    timeout-minutes: 90
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          ref: ${{ needs.plan.outputs.head }}
          persist-credentials: false
      - uses: actions/setup-python@5fda3b95a4ea91299a34e894583c3862153e4b97 # v7.0.0
        with:
          python-version: "3.11"
      - name: Install micromamba
        run: |
          "$CONDA/bin/conda" create --yes --quiet --prefix "$RUNNER_TEMP/mamba" --override-channels --channel conda-forge micromamba
          sudo ln -s "$RUNNER_TEMP/mamba/bin/micromamba" /usr/local/bin/
      - name: Let the workflow tests make a network namespace
        run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - run: .ci/run

  abreast:
    needs: [plan, checks]
    if: ${{ !cancelled() }}
    uses: ./.github/workflows/abreast.yml
    with:
      needs: ${{ toJSON(needs) }}
    permissions:
      actions: read # Earlier results and wheels.
      contents: read
      pull-requests: write # The comment. Jobs that run a pull request's code do not get this.
