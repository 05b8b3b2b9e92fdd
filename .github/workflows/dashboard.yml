# Builds the dashboard and publishes it on GitHub Pages. docs/history.md describes it.
name: abreast dashboard (reusable)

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
  publish:
    name: publish
    concurrency: abreast-dashboard
    runs-on: ${{ inputs.runs-on }}
    timeout-minutes: 60
    environment:
      name: github-pages
      url: ${{ steps.deploy.outputs.page_url }}
    permissions:
      contents: read
      id-token: write # Pages checks where a deployment comes from.
      pages: write # The site.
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
      - name: Build the site
        run: uvx --from "abreast @ $SOURCE" --with="$PLUGINS" abreast history dashboard --out "$RUNNER_TEMP/site"
        env:
          PLUGINS: ${{ inputs.plugins }}
          SOURCE: ${{ inputs.source || vars.ABREAST_SOURCE || format('git+{0}/{1}@{2}', github.server_url, job.workflow_repository, job.workflow_sha) }}
      - uses: actions/upload-pages-artifact@7b1f4a764d45c48632c6b24a0339c27f5614fb0b # v4.0.0
        with:
          name: abreast-dashboard-${{ github.run_attempt }}
          path: ${{ runner.temp }}/site
      - id: deploy
        uses: actions/deploy-pages@d6db90164ac5ed86f2b6aed7e0febac5b3c0c03e # v4.0.5
        with:
          artifact_name: abreast-dashboard-${{ github.run_attempt }}
