# Finds the commit behind a slowdown or a wrong output. The answer is in the run's summary.
name: abreast bisect

on:
  workflow_dispatch:
    inputs:
      good:
        description: A commit from before the change (a SHA, a tag or origin/BRANCH)
        required: true
      bad:
        description: A later commit that is slower or wrong
        required: true
      target:
        description: The target to run
        required: true
      model:
        description: A model or benchmark (a glob)
        required: true
      metric:
        description: The metric to trace, such as outputs or binary-size. By default, whatever is worst

concurrency:
  group: ${{ github.workflow }}-${{ github.run_id }}

permissions: {}

jobs:
  abreast:
    uses: YOUR_ORG/abreast/.github/workflows/bisect.yml@REF # zizmor: ignore[self-repository]
    permissions:
      actions: read # Each commit's wheels.
      contents: read
    secrets:
      HF_TOKEN: ${{ secrets.HF_TOKEN }} # For gated models, if you set it.
    with:
      good: ${{ inputs.good }}
      bad: ${{ inputs.bad }}
      target: ${{ inputs.target }}
      model: ${{ inputs.model }}
      metric: ${{ inputs.metric }}
      # plugins: PACKAGE @ URL # Further engines. Give every call of abreast the same.
