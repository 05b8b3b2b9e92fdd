# A fork's pull request has no token that can comment, so this posts for it, from the default branch.
name: abreast comment

on: # zizmor: ignore[dangerous-triggers] It runs none of the fork's code.
  workflow_run:
    workflows: [abreast]
    types: [completed]

concurrency:
  group: ${{ github.workflow }}-${{ github.event.workflow_run.id }}

permissions: {}

jobs:
  abreast:
    uses: YOUR_ORG/abreast/.github/workflows/comment.yml@REF # zizmor: ignore[self-repository]
    # with:
    #   plugins: PACKAGE @ URL # Further engines. Give every call of abreast the same.
    permissions:
      actions: read # The run's report.
      contents: read
      pull-requests: write # The comment.
