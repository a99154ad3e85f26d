site_name: rsajax
site_dir: build/site
use_directory_urls: false  # so that it reads from disk
theme: {font: false, features: [navigation.sections, navigation.footer, toc.integrate, content.code.copy]}
extra_css: [site.css]
markdown_extensions: [toc, tables, attr_list, pymdownx.highlight, pymdownx.superfences, mkdocs-click]
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            extensions: [docs/docstrings.py]
            docstring_style: null
            filters: ["!^_", "!^tree_"]
            heading_level: 3
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_root_heading: true
            show_source: false

nav:
  - Start:
      - index.md
      - tutorial.md
  - Guides:
      - guide-rdms.md
      - guide-layers.md
      - guide-speech.md
      - guide-jax.md
      - measure-benchmark.md
      - rsatoolbox.md
  - Comparing:
      - measures.md
      - sweeps.md
      - maps.md
      - inference.md
      - evaluation.md
      - strata.md
      - planning.md
      - decoding.md
      - study.md
      - scale.md
  - Inputs:
      - files.md
      - speech.md
      - stimuli.md
      - encoders.md
  - Look-up:
      - api.md
      - commands.md
      - formats.md
      - method.md
  - The project:
      - findings.md
      - audits.md
      - benchmarks.md
      - architecture.md
      - development.md
