site_name: pyquant
site_description: Class shares in unlabelled data, with standard errors
strict: true
use_directory_urls: false  # so that site/index.html can be read from disk
theme:
  name: readthedocs
  highlightjs: false
extra_css: [style.css]
markdown_extensions:
  - pymdownx.highlight: {noclasses: true}
  - pymdownx.superfences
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
            show_bases: false
            filters: ["!^_"]
            heading_level: 3
nav:
  - Start: index.md
  - Tutorials:
      - An audit: audit.md
      - A correction: correction.md
      - Screening tests: screening.md
      - verbal-autopsy.md
      - groups.md
      - logit.md
      - surveys.md
  - Using it:
      - inference.md
      - plots.md
      - planning.md
      - r.md
      - command-line.md
      - files.md
      - saving.md
      - large-data.md
  - Methods:
      - Choosing one: methods.md
      - Auto, the default: auto.md
      - Comparing them: evaluation.md
      - composing.md
      - Neural networks: neural.md
      - quapy.md
  - Other tasks: [ordinal.md, cost.md, regression.md, network.md]
  - Measured figures:
      - Overview: figures/index.md
      - Audits: figures/audit.md
      - Auto: figures/auto.md
      - Intervals: figures/intervals.md
      - Methods: figures/methods.md
      - Groups: figures/groups.md
      - Surveys: figures/surveys.md
      - Verbal autopsy: figures/verbal-autopsy.md
      - Screening and planning: figures/screening.md
      - Other tasks: figures/tasks.md
      - Networks: figures/network.md
      - performance.md
  - Reference: [reference.md, limits.md, formats.md]
