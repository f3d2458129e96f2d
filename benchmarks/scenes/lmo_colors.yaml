# LM-O with the scans' own colours.
extends: lmo.yaml
objects:
  - {file: ../data/lmo/models/*.ply, unit: mm, color: file}
distractors: {alike: 0.3}
layout: {type: rest, stacked: 0.2}
train: {type: yolo, pyramid: [0.9, 1.2]}
