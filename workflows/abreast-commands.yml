# Obeys comments such as "/abreast run cpu" from people with write access. "/abreast help" lists the commands.
name: abreast commands

on: # zizmor: ignore[dangerous-triggers] It checks the commenter's access, and runs only merged code.
  issue_comment:
    types: [created]

concurrency:
  group: ${{ github.workflow }}-${{ github.event.comment.id }}

permissions: {}

jobs:
  command:
    uses: YOUR_ORG/abreast/.github/workflows/commands.yml@REF # zizmor: ignore[self-repository]
    # with:
    #   plugins: PACKAGE @ URL # Further engines. Give every call of abreast the same.
    permissions:
      actions: write # To plan again inside the pull request's own run.
      contents: read
      issues: write # The reply.
      pull-requests: write # The reply.

  bisection:
    needs: command
    if: needs.command.outputs.bisect != ''
    uses: YOUR_ORG/abreast/.github/workflows/bisect.yml@REF # zizmor: ignore[self-repository]
    permissions:
      actions: read # Each commit's wheels.
      contents: read
    secrets:
      HF_TOKEN: ${{ secrets.HF_TOKEN }} # For gated models, if you set it.
    with:
      good: ${{ fromJSON(needs.command.outputs.bisect || '{}').good }}
      bad: ${{ fromJSON(needs.command.outputs.bisect || '{}').bad }}
      target: ${{ fromJSON(needs.command.outputs.bisect || '{}').target }}
      model: ${{ fromJSON(needs.command.outputs.bisect || '{}').model }}
      metric: ${{ fromJSON(needs.command.outputs.bisect || '{}').metric }}
      # plugins: PACKAGE @ URL # Further engines. Give every call of abreast the same.

  reply:
    needs: [command, bisection]
    if: ${{ !cancelled() && needs.command.outputs.bisect != '' }}
    uses: YOUR_ORG/abreast/.github/workflows/answer.yml@REF # zizmor: ignore[self-repository]
    # with:
    #   plugins: PACKAGE @ URL # Further engines. Give every call of abreast the same.
    permissions:
      actions: read # The bisection's artifact.
      contents: read
      issues: write # The reply.
      pull-requests: write # The reply.
