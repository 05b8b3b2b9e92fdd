# Bisects on the target's own runner. docs/history.md describes it.
name: abreast bisect (reusable)

on:
  workflow_call:
    inputs:
      good:
        description: A commit from before the change (a SHA, a tag or origin/BRANCH).
        type: string
        required: true
      bad:
        description: A later commit that is slower or wrong.
        type: string
        required: true
      target:
        description: The target to run.
        type: string
        required: true
      model:
        description: A model or benchmark (a glob).
        type: string
        required: true
      metric:
        description: The metric to trace, such as outputs or binary-size. By default, whatever is worst.
        type: string
        default: ""
      python-version:
        description: The Python of the job that bisects.
        type: string
        default: "3.12"
      submodules:
        description: As for actions/checkout (false, true or recursive).
        type: string
        default: "false"
      timeout-minutes:
        description: For the whole bisection. A re-run on the same self-hosted runner goes on where it stopped.
        type: number
        default: 360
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
        description: Opens gated models on the Hugging Face Hub.
        required: false

permissions: {}

env:
  ABREAST_PINS: abreast-pins-${{ github.run_id }}-${{ github.run_attempt }}

defaults:
  run:
    shell: bash

jobs:
  route:
    name: route
    runs-on: ${{ inputs.runs-on }}
    timeout-minutes: 10
    permissions:
      contents: read
    outputs:
      leg: ${{ steps.route.outputs.leg }}
    steps:
      - uses: astral-sh/setup-uv@20cfd1bf945f4377ade1205e4dbc17946fc9a30d # v10.0.1
        with:
          version: 0.12.21
          python-version: "3.12"
          enable-cache: false
          ignore-empty-workdir: true
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          sparse-checkout: /abreast.toml
          sparse-checkout-cone-mode: false
          persist-credentials: false
      - name: Fetch the pinned versions
        run: |
          uv venv --quiet --clear --no-project --project "$RUNNER_TEMP" "$RUNNER_TEMP/$ABREAST_PINS"
          uv pip install --quiet --project "$RUNNER_TEMP" --python "$RUNNER_TEMP/$ABREAST_PINS" --no-deps "abreast @ $SOURCE"
          cp "$RUNNER_TEMP/$ABREAST_PINS"/lib/*/site-packages/abreast/data/constraints.txt "$RUNNER_TEMP/$ABREAST_PINS"
        env:
          SOURCE: ${{ inputs.source || format('git+{0}/{1}@{2}', github.server_url, job.workflow_repository, job.workflow_sha) }}
      - name: Find the target's runner
        id: route
        run: uvx -c "$RUNNER_TEMP/$ABREAST_PINS/constraints.txt" --from "abreast @ $SOURCE" --with="$PLUGINS" abreast ci route -- "$TARGET"
        env:
          PLUGINS: ${{ inputs.plugins }}
          SOURCE: ${{ inputs.source || format('git+{0}/{1}@{2}', github.server_url, job.workflow_repository, job.workflow_sha) }}
          TARGET: ${{ inputs.target }}

  bisect:
    name: bisect
    needs: route
    runs-on: ${{ fromJSON(needs.route.outputs.leg).runs-on }}
    container: ${{ fromJSON(needs.route.outputs.leg).container }} # zizmor: ignore[unpinned-images] The repository's config names the image.
    timeout-minutes: ${{ inputs.timeout-minutes }}
    permissions:
      actions: read # Each commit's wheels.
      contents: read
    steps:
      - uses: astral-sh/setup-uv@20cfd1bf945f4377ade1205e4dbc17946fc9a30d # v10.0.1
        with:
          version: 0.12.21
          python-version: ${{ inputs.python-version }}
          enable-cache: false
          ignore-empty-workdir: true
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          fetch-depth: 0
          submodules: ${{ inputs.submodules }}
          persist-credentials: false
      - name: Fetch the pinned versions
        run: |
          uv venv --quiet --clear --no-project --project "$RUNNER_TEMP" "$RUNNER_TEMP/$ABREAST_PINS"
          uv pip install --quiet --project "$RUNNER_TEMP" --python "$RUNNER_TEMP/$ABREAST_PINS" --no-deps "abreast @ $SOURCE"
          cp "$RUNNER_TEMP/$ABREAST_PINS"/lib/*/site-packages/abreast/data/constraints.txt "$RUNNER_TEMP/$ABREAST_PINS"
        env:
          SOURCE: ${{ inputs.source || format('git+{0}/{1}@{2}', github.server_url, job.workflow_repository, job.workflow_sha) }}
      - name: Bisect
        run: >-
          uvx --torch-backend auto -c "$RUNNER_TEMP/$ABREAST_PINS/constraints.txt" --from "abreast[$EXTRAS] @ $SOURCE" --with="$PLUGINS" abreast bisect
          --good="$GOOD" --bad="$BAD" --target="$TARGET" --model="$MODEL" --metric="$METRIC"
          | tee -a "$GITHUB_STEP_SUMMARY" "$RUNNER_TEMP/$ABREAST_PINS/answer.md"
        env:
          ABREAST_CACHE_SCOPE: bisect # Any branch can be named, so trusted runs do not read what this builds.
          ABREAST_HF_TOKEN: ${{ secrets.HF_TOKEN }}
          BAD: ${{ inputs.bad }}
          EXTRAS: ${{ join(fromJSON(needs.route.outputs.leg).extras, ',') }}
          GITHUB_TOKEN: ${{ github.token }}
          # In a container, the checkout belongs to another user.
          GIT_CONFIG_PARAMETERS: "'safe.directory=*'"
          GOOD: ${{ inputs.good }}
          METRIC: ${{ inputs.metric }}
          MODEL: ${{ inputs.model }}
          PLUGINS: ${{ inputs.plugins }}
          SOURCE: ${{ inputs.source || format('git+{0}/{1}@{2}', github.server_url, job.workflow_repository, job.workflow_sha) }}
          TARGET: ${{ inputs.target }}
      - uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        with:
          name: abreast-bisection-${{ github.run_attempt }}
          path: ${{ runner.temp }}/${{ env.ABREAST_PINS }}/answer.md
      - name: Give the files back to the runner's user
        if: always() && job.container.id
        continue-on-error: true
        run: chown -hR --reference="$GITHUB_WORKSPACE" "$GITHUB_WORKSPACE" "$RUNNER_TEMP"
