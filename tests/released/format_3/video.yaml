version: 1
objects: [{file: ../format_1/gear.stl, unit: mm}]
layout: {type: conveyor, count: 8, speed: 300}
video: {fps: 30}
camera: {resolution: [64, 48], stereo: {baseline: 50}, placement: {type: top_down}}
render: {shading: false_color, passes: [forward_flow, backward_flow]}
splits: {train: {scenes: 1, views: 2}}
export: [mot]
