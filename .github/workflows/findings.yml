# Keeps one issue for each regression in history. docs/history.md describes it.
name: abreast findings (reusable)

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

permissions: {}

defaults:
  run:
    shell: bash

jobs:
  issues:
    name: issues
    concurrency: abreast-findings # Two at once could each open the same issue.
    runs-on: ${{ inputs.runs-on }}
    timeout-minutes: 30
    permissions:
      contents: read
      issues: write # One for each finding.
    steps:
      - uses: astral-sh/setup-uv@20cfd1bf945f4377ade1205e4dbc17946fc9a30d # v10.0.1
        with:
          version: 0.12.21
          python-version: "3.12"
          enable-cache: false
          ignore-empty-workdir: true
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          fetch-depth: 0
          sparse-checkout: abreast.toml
          persist-credentials: true # To fetch the data branch's files.
      - name: Open and update issues
        run: uvx --from "abreast @ $SOURCE" --with="$PLUGINS" abreast history issues
        env:
          GITHUB_TOKEN: ${{ github.token }}
          PLUGINS: ${{ inputs.plugins }}
          SOURCE: ${{ inputs.source || vars.ABREAST_SOURCE || format('git+{0}/{1}@{2}', github.server_url, job.workflow_repository, job.workflow_sha) }}
