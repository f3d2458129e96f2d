# yaml-language-server: $schema=../schemas/scene.schema.json
# Parts scattered on a plane, in false colour: the set-up that Penk et al. use where there is nothing but CAD geometry.
extends: bin_picking.yaml

render: {shading: false_color}
splits:
  val: {render: {shading: lit}}
augment: [{type: line_fusion}]

layout: {type: drop, count: {uniform: [5, 14]}, container: null}
camera:
  placement: {distance: {uniform: [450, 700]}, elevation: {uniform: [40, 90]}, aim_jitter: 0.2}
