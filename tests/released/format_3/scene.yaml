extends: ../format_1/scene.yaml
splits: {val: {render: {passes: []}}}
export: [yolo]
