# Plans, runs the matrix, comments and gates. docs/workflows.md describes it.
name: abreast (reusable)

on:
  workflow_call:
    inputs:
      needs:
        description: The caller's needs context as JSON, so that the gate covers the repository's own jobs.
        type: string
        default: "{}"
      python-version:
        description: The Python of the matrix jobs.
        type: string
        default: "3.12"
      submodules:
        description: As for actions/checkout (false, true or recursive).
        type: string
        default: "false"
      lfs:
        description: Whether to check out Git LFS files.
        type: boolean
        default: false
      progress:
        description: Whether a job keeps the comment up to date while some targets are still to come.
        type: boolean
        default: true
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
  plan:
    name: plan
    runs-on: ${{ inputs.runs-on }}
    timeout-minutes: 30
    permissions:
      actions: read # Earlier runs' artifacts.
      contents: read
      pull-requests: read # The live description and labels.
    outputs:
      head: ${{ steps.plan.outputs.head }}
      base: ${{ steps.plan.outputs.base }}
      matrix: ${{ steps.plan.outputs.matrix }}
      legs: ${{ steps.plan.outputs.legs }}
      watch: ${{ steps.plan.outputs.watch }}
      cache-scope: ${{ steps.plan.outputs.cache-scope }}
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
          ABREAST_NEEDS: ${{ inputs.needs }}
          GITHUB_TOKEN: ${{ github.token }}
          PLUGINS: ${{ inputs.plugins }}
          SOURCE: ${{ inputs.source || vars.ABREAST_SOURCE || format('git+{0}/{1}@{2}', github.server_url, job.workflow_repository, job.workflow_sha) }}
      - uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        if: ${{ !cancelled() && steps.plan.outputs.legs != '' }}
        with:
          name: abreast-plan-${{ github.run_attempt }}
          path: ${{ runner.temp }}/plan.json

  run:
    name: ${{ matrix.id }}
    needs: plan
    if: needs.plan.outputs.legs != '0'
    strategy:
      fail-fast: false
      matrix: ${{ fromJSON(needs.plan.outputs.matrix) }}
    runs-on: ${{ matrix.runs-on }}
    container: ${{ matrix.container }} # zizmor: ignore[unpinned-images] The repository's config names the image.
    timeout-minutes: ${{ matrix.job-minutes }}
    continue-on-error: ${{ !matrix.required }}
    permissions:
      actions: read # The plan and the wheels.
      contents: read
    env:
      LEG: ${{ matrix.id }}
    steps:
      - uses: astral-sh/setup-uv@20cfd1bf945f4377ade1205e4dbc17946fc9a30d # v10.0.1
        with:
          version: 0.12.21
          python-version: ${{ inputs.python-version }}
          enable-cache: false
          ignore-empty-workdir: true
      - name: Check out head
        uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          ref: ${{ needs.plan.outputs.head }}
          path: head
          fetch-depth: ${{ matrix.history && '0' || '1' }}
          submodules: ${{ inputs.submodules }}
          lfs: ${{ inputs.lfs }}
          persist-credentials: false
      - name: Check out base
        if: needs.plan.outputs.base != ''
        uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          ref: ${{ needs.plan.outputs.base }}
          path: base
          submodules: ${{ inputs.submodules }}
          lfs: ${{ inputs.lfs }}
          persist-credentials: false
      - name: Fetch the plan and the wheels
        run: uvx --from "abreast @ $SOURCE" --with="$PLUGINS" abreast ci fetch "$LEG" "$RUNNER_TEMP/abreast"
        env:
          GITHUB_TOKEN: ${{ github.token }}
          PLUGINS: ${{ inputs.plugins }}
          SOURCE: ${{ inputs.source || vars.ABREAST_SOURCE || format('git+{0}/{1}@{2}', github.server_url, job.workflow_repository, job.workflow_sha) }}
      - name: Run
        run: uvx --torch-backend auto --from "abreast[$EXTRAS] @ $SOURCE" --with="$PLUGINS" abreast ci run "$LEG" "$RUNNER_TEMP/abreast"
        timeout-minutes: ${{ matrix.timeout-minutes }}
        env:
          ABREAST_CACHE_SCOPE: ${{ needs.plan.outputs.cache-scope }}
          EXTRAS: ${{ join(matrix.extras, ',') }}
          # In a container, the checkouts belong to another user.
          GIT_CONFIG_PARAMETERS: "'safe.directory=*'"
          PLUGINS: ${{ inputs.plugins }}
          SOURCE: ${{ inputs.source || vars.ABREAST_SOURCE || format('git+{0}/{1}@{2}', github.server_url, job.workflow_repository, job.workflow_sha) }}
      - name: Upload the results
        if: ${{ !cancelled() }}
        uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        with:
          name: abreast-results-${{ matrix.key }}-${{ github.run_attempt }}
          path: ${{ runner.temp }}/abreast/results.json
      - name: Upload what repeats the failures and regressions
        if: ${{ !cancelled() }}
        uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        with:
          name: abreast-failures-${{ matrix.key }}-${{ github.run_attempt }}
          path: ${{ runner.temp }}/abreast/results-failures
          if-no-files-found: ignore
          retention-days: 14

  progress:
    name: progress
    needs: plan
    if: inputs.progress && needs.plan.outputs.watch == 'true'
    runs-on: ${{ inputs.runs-on }}
    continue-on-error: true
    permissions:
      actions: read # The matrix jobs' states and results.
      contents: read
      pull-requests: write # The comment.
    steps:
      - uses: astral-sh/setup-uv@20cfd1bf945f4377ade1205e4dbc17946fc9a30d # v10.0.1
        with:
          version: 0.12.21
          python-version: "3.12"
          enable-cache: false
          ignore-empty-workdir: true
      - name: Show what has finished
        run: uvx --from "abreast @ $SOURCE" --with="$PLUGINS" abreast ci progress
        env:
          GITHUB_TOKEN: ${{ github.token }}
          PLUGINS: ${{ inputs.plugins }}
          SOURCE: ${{ inputs.source || vars.ABREAST_SOURCE || format('git+{0}/{1}@{2}', github.server_url, job.workflow_repository, job.workflow_sha) }}

  # A skipped job passes a required check, so this one runs whatever became of the others.
  gate:
    name: gate
    needs: [plan, run]
    if: always()
    runs-on: ${{ inputs.runs-on }}
    timeout-minutes: 60
    permissions:
      actions: read # The matrix jobs' states and results.
      contents: read
      pull-requests: write # The comment.
    steps:
      - uses: astral-sh/setup-uv@20cfd1bf945f4377ade1205e4dbc17946fc9a30d # v10.0.1
        with:
          version: 0.12.21
          python-version: "3.12"
          enable-cache: false
          ignore-empty-workdir: true
      - name: Collect the results
        run: uvx --from "abreast @ $SOURCE" --with="$PLUGINS" abreast ci collect "$RUNNER_TEMP/report"
        env:
          ABREAST_NEEDS: ${{ inputs.needs }}
          GITHUB_TOKEN: ${{ github.token }}
          PLUGINS: ${{ inputs.plugins }}
          SOURCE: ${{ inputs.source || vars.ABREAST_SOURCE || format('git+{0}/{1}@{2}', github.server_url, job.workflow_repository, job.workflow_sha) }}
      - uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        with:
          name: abreast-report-${{ github.run_attempt }}
          path: ${{ runner.temp }}/report
      - name: Judge and comment
        run: uvx --from "abreast @ $SOURCE" --with="$PLUGINS" abreast publish --check --plan "$RUNNER_TEMP/report/plan.json" "$RUNNER_TEMP/report/results"
        env:
          GITHUB_TOKEN: ${{ github.token }}
          PLUGINS: ${{ inputs.plugins }}
          SOURCE: ${{ inputs.source || vars.ABREAST_SOURCE || format('git+{0}/{1}@{2}', github.server_url, job.workflow_repository, job.workflow_sha) }}
