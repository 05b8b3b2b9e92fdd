# Keeps what main has measured on a data branch, opens an issue for each regression, and publishes a dashboard.
name: abreast history

on: # zizmor: ignore[dangerous-triggers] It stores only runs of this repository's own branch, and runs none of their code.
  workflow_run:
    workflows: [abreast]
    types: [completed]
    branches: [main]
  schedule:
    - cron: "43 6 * * *"
  workflow_dispatch:

concurrency:
  group: ${{ github.workflow }}-${{ github.run_id }}

permissions: {}

jobs:
  store:
    if: github.event_name == 'workflow_run'
    uses: YOUR_ORG/abreast/.github/workflows/history.yml@REF # zizmor: ignore[self-repository]
    # with:
    #   plugins: PACKAGE @ URL # Further engines. Give every call of abreast the same.
    permissions:
      actions: read # The run's results.
      contents: write # The data branch.

  findings:
    if: github.event_name != 'workflow_run'
    uses: YOUR_ORG/abreast/.github/workflows/findings.yml@REF # zizmor: ignore[self-repository]
    # with:
    #   plugins: PACKAGE @ URL # Further engines. Give every call of abreast the same.
    permissions:
      contents: read
      issues: write # One for each finding.

  # The dashboard replaces whatever this repository has on GitHub Pages, so it waits for your word: choose the source
  # "GitHub Actions" under Settings > Pages, and set the Actions variable ABREAST_DASHBOARD to true.
  dashboard:
    needs: store
    if: ${{ !cancelled() && vars.ABREAST_DASHBOARD == 'true' && (github.event_name != 'workflow_run' || needs.store.result == 'success') }}
    uses: YOUR_ORG/abreast/.github/workflows/dashboard.yml@REF # zizmor: ignore[self-repository]
    # with:
    #   plugins: PACKAGE @ URL # Further engines. Give every call of abreast the same.
    permissions:
      contents: read
      id-token: write # Pages checks where a deployment comes from.
      pages: write # The site.
