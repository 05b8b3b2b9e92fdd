# Validates and benchmarks the models of abreast.toml. Make "abreast / gate" a required check.
name: abreast

on:
  pull_request:
    types: [opened, synchronize, reopened, edited, labeled, unlabeled]
  push:
    branches: [main]
  merge_group:
  # schedule:
  #   - cron: "17 3 * * *"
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
      wheels-run:
        description: The id of an earlier run whose wheels head is to have

# Only a push cancels a run in progress. A label or an edit waits for it, and then reuses its results.
concurrency:
  group: ${{ github.workflow }}-${{ github.event.pull_request.number || github.run_id }}
  cancel-in-progress: ${{ github.event.action == 'synchronize' && github.run_attempt == '1' }}

permissions: {}

jobs:
  abreast:
    uses: YOUR_ORG/abreast/.github/workflows/abreast.yml@REF # zizmor: ignore[self-repository]
    # with:
    #   plugins: PACKAGE @ URL # Further engines. Give every call of abreast the same.
    secrets:
      HF_TOKEN: ${{ secrets.HF_TOKEN }} # For gated models, if you set it. No fork's run gets it.
    permissions:
      actions: read # Earlier results and wheels.
      contents: read
      pull-requests: write # The comment. Jobs that run a pull request's code do not get this.
