site_name: pyml
docs_dir: pages
site_dir: ../site
use_directory_urls: false  # so that all but the search works from a folder, without a server
theme:
  name: material
  font: false
  features: [content.code.copy, navigation.footer, search.highlight]
extra_css: [styles/manual.css]
hooks: [../tools/api_reference.py]  # it also adds the reference to the nav
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_section_style: list
            line_length: 76
            merge_init_into_class: true
            preload_modules: [pyml_array, pyml_bp, pyml_data, pyml_opt]
            separate_signature: true
            show_bases: false
            show_if_no_docstring: true
            show_root_full_path: false
            show_root_heading: true
            show_source: false
markdown_extensions:
  - pymdownx.highlight:
      pygments_lang_class: true
  - pymdownx.superfences
  - toc:
      permalink: true
      toc_depth: 3
validation:
  anchors: warn
  omitted_files: warn
nav:
  - Start:
      - Overview: index.md
      - install.md
      - quickstart.md
      - saving.md
      - limits.md
      - performance.md
  - Coming from:
      - scikit-learn: from-scikit-learn.md
      - MGL: from-mgl.md
      - CLML: from-clml.md
      - EasyML: from-easyml.md
  - Table to model (easy):
      - command.md
      - choosing.md
      - evaluating.md
      - ensembles.md
  - Data and linear models (data):
      - tables.md
      - cleaning.md
      - resampling.md
      - metrics.md
      - linear.md
      - statistics.md
      - features.md
  - Trees and rules (trees):
      - trees.md
      - rules.md
  - Clusters and neighbours (cluster):
      - centres.md
      - hierarchies.md
      - factors.md
      - neighbors.md
  - Kernel methods (svm):
      - svm.md
      - processes.md
  - Time series (ts):
      - series.md
      - forecasting.md
      - detectors.md
  - Reservoirs (reservoir): reservoir.md
  - Graphs (graph): centrality.md
  - Text (nlp):
      - text.md
      - topics.md
      - strings.md
  - Networks (bp):
      - networks.md
      - digits.md
      - graphs.md
      - boltzmann.md
      - mnist.md
  - Recurrent networks (rnn):
      - recurrent.md
      - sum-sign.md
  - Optimizers (opt): optimizers.md
  - Large jobs:
      - gpu.md
      - scaling.md
      - out-of-core.md
  - Working on pyml:
      - architecture.md
      - extending.md
      - testing.md
      - releasing.md
