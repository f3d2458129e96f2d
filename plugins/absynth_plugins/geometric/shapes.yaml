# What the line network learns from: generated shapes alone. The cube, which `train.py` writes, only sets their size.
version: 1
objects:
  - {file: cube.stl, unit: mm}
distractors:
  count: {uniform: [8, 30]}
  size: {log_uniform: [0.35, 1.6]}
layout: {type: rest, count: {uniform: [0, 1]}, density: {uniform: [0.3, 0.9]}, empty: 0.8}
camera:
  resolution: [384, 288]
  fov: {uniform: [20, 50]}
  placement: {distance: {log_uniform: [400, 1000]}, elevation: {uniform: [15, 90]}, aim_jitter: 0.2}
  effects:
    exposure: {uniform: [-1.3, 0.9]}
    blur: {uniform: [0.1, 1.4]}
    noise: {uniform: [0, 4]}
    jpeg: {uniform: [55, 98]}
lighting:
  lights:
    - {type: point, count: {uniform: [0, 2]}}
render: {passes: [depth, normal]}
export: []
splits:
  apart: {scenes: 1900, views: 1}
  piles:
    scenes: 250
    views: 2
    layout: {type: drop, count: 0, container: {type: bin, size: [330, 270, 90], wall: {uniform: [2, 10]}}}
    camera: {placement: {elevation: {uniform: [50, 90]}}}
  false_color: {scenes: 200, views: 1, render: {shading: false_color}}
