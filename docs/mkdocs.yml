site_name: pyml
docs_dir: pages
site_dir: ../site
theme:
  name: material
  font: false
  features: [content.code.copy]
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            show_root_heading: true
            show_source: false
            show_bases: false
            heading_level: 3
markdown_extensions:
  - pymdownx.superfences
validation:
  anchors: warn
  omitted_files: warn
nav:
  - index.md
  - install.md
  - command.md
  - choosing.md
  - evaluating.md
  - ensembles.md
  - tables.md
  - cleaning.md
  - resampling.md
  - metrics.md
  - linear.md
  - statistics.md
  - features.md
  - trees.md
  - rules.md
  - centres.md
  - hierarchies.md
  - factors.md
  - neighbors.md
  - svm.md
  - processes.md
  - centrality.md
  - text.md
  - topics.md
  - strings.md
  - series.md
  - forecasting.md
  - detectors.md
  - reservoir.md
  - networks.md
  - digits.md
  - graphs.md
  - recurrent.md
  - sum-sign.md
  - boltzmann.md
  - mnist.md
  - optimizers.md
  - gpu.md
  - saving.md
  - performance.md
  - architecture.md
  - reference.md
