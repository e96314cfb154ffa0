site_name: feedline
site_description: Fast, resumable batches of sparse and variable-length records
site_dir: build/site
exclude_docs: requirements.txt
strict: true
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false # the site fetches nothing from the network
  features:
    - content.code.copy
    - navigation.footer
    - navigation.sections
    - search.highlight
    - toc.follow

extra_css: [site.css]

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true

plugins:
  - search:
      separator: '[\s\-_.,:;=()\[\]"`/]+' # so that "history" finds `Dataset.with_history`
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_style: google
            docstring_options:
              returns_multiple_items: false
              warn_missing_types: false
              warn_unknown_params: false # a named tuple has no signature in the source
            docstring_section_style: list
            filters: ["!^_"]
            inherited_members: true
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            line_length: 100
            show_bases: false
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            show_symbol_type_heading: true

nav:
  - Start: index.md
  - Guides:
      - Clicks:
          - From a log to an AUC: clicks.md
          - prepare.md
          - features.md
          - point-in-time.md
          - daily-training.md
      - Recommenders:
          - From a log to batches: recommenders.md
          - evaluation.md
      - Ranking: ranking.md
      - Routing:
          - tours.md
          - vehicles.md
          - routing.md
      - Packing: packing.md
      - Large data:
          - scale.md
          - store.md
          - ray.md
      - Training on many ranks:
          - distributed.md
          - trainers.md
      - Coming from other code: recipes.md
      - examples.md
  - Reference:
      - Files:
          - reading.md
          - sources.md
          - csv.md
          - file-formats.md
          - line-formats.md
          - delimited-formats.md
      - Data and batches:
          - datasets.md
          - loader.md
          - layouts.md
          - toolkit.md
      - The command: command.md
      - API:
          - feedline:
              - api/datasets.md
              - api/files.md
              - api/formats.md
              - api/loader.md
              - api/layouts.md
          - api/features.md
          - api/metrics.md
          - api/labels.md
          - api/tsp.md
          - api/vrp.md
          - api/packing.md
          - api/nn.md
          - api/ray.md
          - api/svmlight.md
      - performance.md
      - architecture.md
      - development.md
