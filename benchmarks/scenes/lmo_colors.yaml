# LM-O with the scans' own colours.
extends: lmo.yaml
objects:
  - {file: ../data/lmo/models/*.ply, unit: mm, color: file}
