# One batch of what the cascade and the `geometric` style are pretrained on. Its shapes are generated anew each time, and all are labelled.
version: 1
objects:
  - &shapes
    file: shapes/*.ply
    unit: mm
    size: {log_uniform: [55, 150]}
    marked: 0.12
    color: {choice: [random, random, random, random, file]}
layout: {type: rest, count: {uniform: [14, 34]}, density: {uniform: [0.1, 0.8]}}
camera:
  resolution: [512, 384]
  fov: {uniform: [28, 62]}
  placement:
    distance: {log_uniform: [480, 950]}
    elevation: {normal: [85, 38]}
    roll: {normal: [0, 25]}
    aim_jitter: 0.3
  effects:
    exposure: {uniform: [-1.3, 0.8]}
    blur: {uniform: [0.1, 1]}
    noise: {uniform: [0, 4]}
    jpeg: {uniform: [60, 97]}
lighting:
  lights:
    - {type: point, count: {uniform: [0, 2]}}
render: {passes: [depth, normal]}
export: []
splits:
  apart: {scenes: 60, views: 2}
  clutter:
    scenes: 24
    views: 2
    layout: {type: rest, count: {uniform: [25, 45]}, upright: true, density: {uniform: [0.4, 0.9]}}
    camera: {placement: {elevation: {uniform: [10, 60]}}}
  false_color: {scenes: 6, views: 1, render: {shading: false_color}}
  dull:                      # little contrast, and no colour to go by
    scenes: 24
    views: 2
    objects:
      - <<: *shapes
        color: {choice: [white, white, silver, gray, '#404040', '#181818']}
        material: {choice: [plastic, plastic, glossy, metal, polished, turned, cast, galvanised]}
    layout: {type: rest, count: {uniform: [8, 20]}, density: {uniform: [0.1, 0.4]}}
    background: {pictures: plain}
    lighting: {ambient: {uniform: [0, 2]}}
    camera: {placement: {distance: {log_uniform: [400, 750]}}}
  near:
    scenes: 24
    views: 1
    layout: {type: rest, count: {uniform: [1, 5]}, density: {uniform: [0.03, 0.4]}}
    camera: {placement: {distance: {log_uniform: [230, 600]}}}
  piles:
    scenes: 14
    views: 4
    objects:
      - {<<: *shapes, file: "shapes/0[123][01].ply", size: 80, material: {choice: [metal, polished, turned, random]}}
    layout:
      type: drop
      kinds: {choice: [1, 1, 4]}
      count: {uniform: [8, 40]}
      container:
        size: [{uniform: [230, 360]}, {uniform: [190, 270]}, 150]
        wall: {uniform: [2, 10]}
        material: {choice: [glossy, glossy, plastic]}
      between_views: {remove_top: 3, relight: true}
    lighting: {lights: [{type: point, count: {uniform: [0, 2]}}, {type: point, at: camera, count: {uniform: [0, 1]}}]}
    camera: {placement: {elevation: {uniform: [55, 90]}, aim_jitter: 0.15}}
