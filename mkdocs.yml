site_name: ogive
theme:
  name: readthedocs
  highlightjs: false
use_directory_urls: false
extra_css: [tables.css]
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_style: numpy
            docstring_options: {warn_unknown_params: false, warn_missing_types: false}
            docstring_section_style: list
            heading_level: 3
            members_order: source
            merge_init_into_class: true
            show_bases: false
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            filters: ["!^_"]
validation:
  anchors: warn
  omitted_files: warn
nav:
  - index.md
  - tutorial.md
  - Guide:
      - models.md
      - formulas.md
      - exposure.md
      - credibility.md
      - networks.md
      - scores.md
      - forecasts.md
      - pricing.md
      - command-line.md
      - files.md
      - large-data.md
  - Reference:
      - from-r.md
      - model-file.md
      - limits.md
      - benchmarks.md
      - api.md
      - architecture.md
