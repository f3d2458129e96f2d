# yaml-language-server: $schema=../schemas/scene.schema.json
# Is an assembly complete? The detector finds each body where the assembly has it, so a program counts four screws,
# a bush and a seal.
version: 1

objects:
  - file: parts/cell/mount.step
    split: in_place          # the classes are mount.plate, mount.screw and so on
    missing: 0.2             # the probability that a body is left out
    material: turned
    color: silver
    bodies:
      plate: {material: brushed, missing: 0}
      bush: {color: goldenrod}
      seal: {material: rubber, color: random}

layout: {type: rest, count: {uniform: [1, 3]}, upright: true, density: 0.4}
camera:
  placement: {type: hemisphere, elevation: {uniform: [45, 90]}}
lighting:
  lights: [{type: point, count: {uniform: [0, 2]}}]

splits:
  train: {scenes: 400, views: 2}
  val: {scenes: 8, views: 1, render: {engine: kubric}}
train: {type: yolo, minutes: 8}
