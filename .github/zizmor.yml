rules:
  # Neither actionlint nor act reads `uses: $/...` yet.
  self-repository:
    disable: true
