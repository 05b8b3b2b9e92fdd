site_name: abreast
site_dir: build/site
strict: true
use_directory_urls: false
hooks: [scripts/site_hooks.py]
theme:
  name: readthedocs
  highlightjs: false # It would be loaded from another host.
validation:
  omitted_files: warn
  anchors: warn

nav:
  - Contents: index.md
  - Start:
      - getting-started.md
      - concepts.md
  - Models:
      - models.md
      - inputs.md
      - language-models.md
      - outputs.md
      - suites.md
  - CI:
      - configuration.md
      - workflows.md
      - runners.md
      - directives.md
  - Results:
      - reports.md
      - causes.md
      - gate.md
      - history.md
      - other-tools.md
  - Engines:
      - devices.md
      - pytorch.md
      - kernels.md
      - write-an-engine.md
  - Moving here:
      - migrating.md
      - iree-suites.md
  - Method and limits:
      - verdicts.md
      - cache.md
      - limits.md
      - figures.md
  - Reference:
      - reference/config.md
      - reference/model.md
      - reference/directives.md
      - reference/commands.md
      - reference/workflows.md
      - reference/json.md
