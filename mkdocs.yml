site_name: pyquant
site_description: Class shares in unlabelled data, with standard errors
strict: true
use_directory_urls: false  # so that site/index.html can be read from disk
theme:
  name: readthedocs
  highlightjs: false
exclude_docs: "*.py"
validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_style: numpy
            extensions: [docs/shared_parameters.py]
            merge_init_into_class: true
            show_source: false
            filters: ["!^_"]
            heading_level: 3
nav:
  - Start: index.md
  - Estimating:
      - audit.md
      - methods.md
      - auto.md
      - inference.md
      - groups.md
      - logit.md
      - surveys.md
      - planning.md
      - evaluation.md
      - plots.md
      - composing.md
      - neural.md
  - Epidemiology: [verbal-autopsy.md, screening.md]
  - Other tasks: [ordinal.md, cost.md, regression.md, network.md]
  - Working with it:
      - r.md
      - command-line.md
      - files.md
      - saving.md
      - large-data.md
      - quapy.md
  - Measured figures:
      - figures/audit.md
      - figures/auto.md
      - figures/groups.md
      - figures/methods.md
      - figures/network.md
      - figures/surveys.md
      - figures/verbal-autopsy.md
      - performance.md
  - Reference: [reference.md, limits.md, formats.md]
