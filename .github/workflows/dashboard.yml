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
  publish:
    name: publish
    concurrency: abreast-dashboard
    runs-on: ${{ inputs.runs-on }}
    timeout-minutes: 60
    environment:
      name: github-pages
      url: ${{ steps.deploy.outputs.url }}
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
          sparse-checkout: /abreast.toml
          sparse-checkout-cone-mode: false
          persist-credentials: true # To fetch the data branch's files.
      - name: Fetch the pinned versions
        run: |
          uv venv --quiet --clear --no-project --project "$RUNNER_TEMP" "$RUNNER_TEMP/$ABREAST_PINS"
          uv pip install --quiet --project "$RUNNER_TEMP" --python "$RUNNER_TEMP/$ABREAST_PINS" --no-deps "abreast @ $SOURCE"
          cp "$RUNNER_TEMP/$ABREAST_PINS"/lib/*/site-packages/abreast/data/constraints.txt "$RUNNER_TEMP/$ABREAST_PINS"
        env:
          SOURCE: ${{ inputs.source || format('git+{0}/{1}@{2}', github.server_url, job.workflow_repository, job.workflow_sha) }}
      - name: Build the site
        id: site
        run: uvx -c "$RUNNER_TEMP/$ABREAST_PINS/constraints.txt" --from "abreast @ $SOURCE" --with="$PLUGINS" abreast ci site "$RUNNER_TEMP/artifact.tar"
        env:
          GITHUB_TOKEN: ${{ github.token }}
          PLUGINS: ${{ inputs.plugins }}
          SOURCE: ${{ inputs.source || format('git+{0}/{1}@{2}', github.server_url, job.workflow_repository, job.workflow_sha) }}
      - id: upload
        uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        with:
          name: abreast-dashboard-${{ github.run_attempt }}
          path: ${{ runner.temp }}/artifact.tar
          retention-days: 1
      - name: Deploy
        id: deploy
        run: uvx -c "$RUNNER_TEMP/$ABREAST_PINS/constraints.txt" --from "abreast @ $SOURCE" --with="$PLUGINS" abreast ci deploy "$ARTIFACT" "$VERSION"
        env:
          ARTIFACT: ${{ steps.upload.outputs.artifact-id }}
          GITHUB_TOKEN: ${{ github.token }}
          PLUGINS: ${{ inputs.plugins }}
          SOURCE: ${{ inputs.source || format('git+{0}/{1}@{2}', github.server_url, job.workflow_repository, job.workflow_sha) }}
          VERSION: ${{ steps.site.outputs.version }}
