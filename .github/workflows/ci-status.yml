# Sets the status "abreast / gate" to pending while a newer run has yet to judge, and starts commands that have waited.
name: CI status

on: # zizmor: ignore[dangerous-triggers] It runs none of the pull request's code.
  workflow_run:
    workflows: [CI]
    types: [requested, in_progress, completed]

concurrency:
  group: ${{ github.workflow }}-${{ github.event.workflow_run.head_sha }}

permissions: {}

jobs:
  abreast:
    uses: ./.github/workflows/status.yml
    permissions:
      actions: write # To plan again for a command.
      contents: read
      pull-requests: read # The commands.
      statuses: write # The one beside the gate's check.
