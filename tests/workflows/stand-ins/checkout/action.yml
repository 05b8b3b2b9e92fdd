name: checkout
description: Checks a commit out of the repository behind the fake GitHub.
inputs:
  ref: {description: The commit, default: "${{ github.sha }}"}
  path: {description: The folder, default: .}
  sparse-checkout: {description: The patterns, default: ""}
  sparse-checkout-cone-mode: {description: Whether they are folders, default: "true"}
  fetch-depth: {description: How many commits, default: "1"}
runs:
  using: composite
  steps:
    - shell: bash
      env:
        REF: ${{ inputs.ref }}
        FOLDER: ${{ inputs.path }}
        DEPTH: ${{ inputs.fetch-depth }}
        SPARSE: ${{ inputs.sparse-checkout }}
        CONE: ${{ inputs.sparse-checkout-cone-mode }}
      run: |
        git init --quiet "$FOLDER"
        cd "$FOLDER"
        git config remote.origin.url >/dev/null || git remote add origin "file://$FAKE_REPOSITORY"
        if [[ -n $SPARSE ]]; then git sparse-checkout set "$([[ $CONE == true ]] && echo --cone || echo --no-cone)" "$SPARSE"; fi
        if [[ $DEPTH == 0 ]]; then git fetch --quiet origin; git fetch --quiet origin "$REF"; else git fetch --quiet --depth "$DEPTH" origin "$REF"; fi
        git checkout --quiet --detach "$REF"
