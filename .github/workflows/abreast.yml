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
        description: Whether a job keeps the comment up to date while some targets are to come, and enforces queue-timeout.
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
        description: A URL to install abreast from. By default, this workflow's commit.
        type: string
        default: ""
    secrets:
      HF_TOKEN:
        description: Opens gated models on the Hugging Face Hub. No fork's run gets it.
        required: false

permissions: {}

env:
  ABREAST_PINS: abreast-pins-${{ github.run_id }}-${{ github.run_attempt }}

defaults:
  run:
    shell: bash

jobs:
  plan:
    name: plan
    if: github.event.pull_request.state != 'closed'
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
      artifact: ${{ steps.plan.outputs.artifact }}
      secrets: ${{ steps.plan.outputs.secrets }}
    steps:
      - uses: astral-sh/setup-uv@20cfd1bf945f4377ade1205e4dbc17946fc9a30d # v10.0.1
        with:
          version: 0.12.21
          python-version: "3.12"
          enable-cache: false
          ignore-empty-workdir: true
      - name: Fetch the pinned versions
        run: |
          uv venv --quiet --clear --no-project --project "$RUNNER_TEMP" "$RUNNER_TEMP/$ABREAST_PINS"
          uv pip install --quiet --project "$RUNNER_TEMP" --python "$RUNNER_TEMP/$ABREAST_PINS" --no-deps "abreast @ $SOURCE"
          cp "$RUNNER_TEMP/$ABREAST_PINS"/lib/*/site-packages/abreast/data/constraints.txt "$RUNNER_TEMP/$ABREAST_PINS"
        env:
          SOURCE: ${{ inputs.source || format('git+{0}/{1}@{2}', github.server_url, job.workflow_repository, job.workflow_sha) }}
      - name: Plan
        id: plan
        run: uvx -c "$RUNNER_TEMP/$ABREAST_PINS/constraints.txt" --from "abreast @ $SOURCE" --with="$PLUGINS" abreast ci plan >"$RUNNER_TEMP/plan.json"
        env:
          ABREAST_NEEDS: ${{ inputs.needs }}
          GITHUB_TOKEN: ${{ github.token }}
          PLUGINS: ${{ inputs.plugins }}
          SOURCE: ${{ inputs.source || format('git+{0}/{1}@{2}', github.server_url, job.workflow_repository, job.workflow_sha) }}
      - uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        if: ${{ !cancelled() && steps.plan.outputs.legs != '' }}
        with:
          name: ${{ steps.plan.outputs.artifact }}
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
    concurrency: abreast-${{ github.run_id }}-${{ matrix.key }} # The job `expire` ends this one through it.
    permissions:
      actions: read # The wheels.
      contents: read
    env:
      # A runner cannot delete what a container has left, so no two jobs have one folder.
      ABREAST_JOB: abreast-${{ github.run_id }}-${{ github.run_attempt }}-${{ matrix.key }}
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
      - name: Fetch the plan
        uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          name: ${{ needs.plan.outputs.artifact }}
          path: ${{ runner.temp }}/${{ env.ABREAST_JOB }}
      - name: Fetch the pinned versions
        run: |
          uv venv --quiet --clear --no-project --project "$RUNNER_TEMP" "$RUNNER_TEMP/$ABREAST_PINS"
          uv pip install --quiet --project "$RUNNER_TEMP" --python "$RUNNER_TEMP/$ABREAST_PINS" --no-deps "abreast @ $SOURCE"
          cp "$RUNNER_TEMP/$ABREAST_PINS"/lib/*/site-packages/abreast/data/constraints.txt "$RUNNER_TEMP/$ABREAST_PINS"
        env:
          SOURCE: ${{ inputs.source || format('git+{0}/{1}@{2}', github.server_url, job.workflow_repository, job.workflow_sha) }}
      - name: Fetch the wheels
        run: uvx -c "$RUNNER_TEMP/$ABREAST_PINS/constraints.txt" --from "abreast @ $SOURCE" --with="$PLUGINS" abreast ci fetch "$LEG" "$RUNNER_TEMP/$ABREAST_JOB"
        env:
          GITHUB_TOKEN: ${{ github.token }}
          PLUGINS: ${{ inputs.plugins }}
          SOURCE: ${{ inputs.source || format('git+{0}/{1}@{2}', github.server_url, job.workflow_repository, job.workflow_sha) }}
      - name: Run
        run: uvx --torch-backend auto -c "$RUNNER_TEMP/$ABREAST_PINS/constraints.txt" --from "abreast[$EXTRAS] @ $SOURCE" --with="$PLUGINS" abreast ci run "$LEG" "$RUNNER_TEMP/$ABREAST_JOB"
        timeout-minutes: ${{ matrix.timeout-minutes }}
        env:
          ABREAST_CACHE_SCOPE: ${{ needs.plan.outputs.cache-scope }}
          ABREAST_HF_TOKEN: ${{ needs.plan.outputs.secrets == 'true' && secrets.HF_TOKEN || '' }}
          EXTRAS: ${{ join(matrix.extras, ',') }}
          # In a container, the checkouts belong to another user.
          GIT_CONFIG_PARAMETERS: "'safe.directory=*'"
          PLUGINS: ${{ inputs.plugins }}
          SOURCE: ${{ inputs.source || format('git+{0}/{1}@{2}', github.server_url, job.workflow_repository, job.workflow_sha) }}
      - name: Upload the results
        if: ${{ !cancelled() }}
        uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        with:
          name: abreast-results-${{ matrix.key }}-${{ github.run_attempt }}
          path: ${{ runner.temp }}/${{ env.ABREAST_JOB }}/results.json
      - name: Upload what repeats the failures and regressions
        if: ${{ !cancelled() }}
        uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        with:
          name: abreast-failures-${{ matrix.key }}-${{ github.run_attempt }}
          path: ${{ runner.temp }}/${{ env.ABREAST_JOB }}/results-failures
          if-no-files-found: ignore
          retention-days: 14
      - name: Give the files back to the runner's user
        if: always() && job.container.id
        continue-on-error: true
        run: chown -hR --reference="$GITHUB_WORKSPACE" "$GITHUB_WORKSPACE" "$RUNNER_TEMP"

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
    outputs:
      expired: ${{ steps.progress.outputs.expired }}
    steps:
      - uses: astral-sh/setup-uv@20cfd1bf945f4377ade1205e4dbc17946fc9a30d # v10.0.1
        with:
          version: 0.12.21
          python-version: "3.12"
          enable-cache: false
          ignore-empty-workdir: true
      - name: Fetch the pinned versions
        run: |
          uv venv --quiet --clear --no-project --project "$RUNNER_TEMP" "$RUNNER_TEMP/$ABREAST_PINS"
          uv pip install --quiet --project "$RUNNER_TEMP" --python "$RUNNER_TEMP/$ABREAST_PINS" --no-deps "abreast @ $SOURCE"
          cp "$RUNNER_TEMP/$ABREAST_PINS"/lib/*/site-packages/abreast/data/constraints.txt "$RUNNER_TEMP/$ABREAST_PINS"
        env:
          SOURCE: ${{ inputs.source || format('git+{0}/{1}@{2}', github.server_url, job.workflow_repository, job.workflow_sha) }}
      - name: Show what has finished
        id: progress
        run: uvx -c "$RUNNER_TEMP/$ABREAST_PINS/constraints.txt" --from "abreast @ $SOURCE" --with="$PLUGINS" abreast ci progress
        env:
          GITHUB_TOKEN: ${{ github.token }}
          PLUGINS: ${{ inputs.plugins }}
          SOURCE: ${{ inputs.source || format('git+{0}/{1}@{2}', github.server_url, job.workflow_repository, job.workflow_sha) }}

  # No API cancels a single job. Joining its concurrency group does, and needs no permission.
  expire:
    name: expire
    needs: progress
    if: needs.progress.outputs.expired != ''
    strategy:
      fail-fast: false
      matrix:
        # act reads a matrix before the `if`, and leaves a skipped job's outputs unevaluated.
        key: ${{ fromJSON(needs.progress.result == 'success' && needs.progress.outputs.expired || '[""]') }}
    runs-on: ${{ inputs.runs-on }}
    timeout-minutes: 5
    concurrency:
      group: abreast-${{ github.run_id }}-${{ matrix.key }}
      cancel-in-progress: true
    steps:
      - run: echo "No runner took $KEY in time."
        env:
          KEY: ${{ matrix.key }}

  # A skipped job passes a required check, so this one runs whatever became of the others.
  gate:
    name: gate
    needs: [plan, run]
    if: always() && github.event.pull_request.state != 'closed'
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
      - name: Fetch the pinned versions
        run: |
          uv venv --quiet --clear --no-project --project "$RUNNER_TEMP" "$RUNNER_TEMP/$ABREAST_PINS"
          uv pip install --quiet --project "$RUNNER_TEMP" --python "$RUNNER_TEMP/$ABREAST_PINS" --no-deps "abreast @ $SOURCE"
          cp "$RUNNER_TEMP/$ABREAST_PINS"/lib/*/site-packages/abreast/data/constraints.txt "$RUNNER_TEMP/$ABREAST_PINS"
        env:
          SOURCE: ${{ inputs.source || format('git+{0}/{1}@{2}', github.server_url, job.workflow_repository, job.workflow_sha) }}
      - name: Collect the results
        run: uvx -c "$RUNNER_TEMP/$ABREAST_PINS/constraints.txt" --from "abreast @ $SOURCE" --with="$PLUGINS" abreast ci collect "$RUNNER_TEMP/report"
        env:
          ABREAST_NEEDS: ${{ inputs.needs }}
          GITHUB_TOKEN: ${{ github.token }}
          PLUGINS: ${{ inputs.plugins }}
          SOURCE: ${{ inputs.source || format('git+{0}/{1}@{2}', github.server_url, job.workflow_repository, job.workflow_sha) }}
      - uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        with:
          name: abreast-report-${{ github.run_attempt }}
          path: ${{ runner.temp }}/report
      - name: Judge and comment
        run: uvx -c "$RUNNER_TEMP/$ABREAST_PINS/constraints.txt" --from "abreast @ $SOURCE" --with="$PLUGINS" abreast publish --check --plan "$RUNNER_TEMP/report/plan.json" "$RUNNER_TEMP/report/results"
        env:
          GITHUB_TOKEN: ${{ github.token }}
          PLUGINS: ${{ inputs.plugins }}
          SOURCE: ${{ inputs.source || format('git+{0}/{1}@{2}', github.server_url, job.workflow_repository, job.workflow_sha) }}
