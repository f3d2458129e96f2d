extends: ../format_1/scene.yaml
splits:
  val: {dataset: ../format_1/run/coco/val.json}
style: {type: sobel}
augment: [{type: flip, horizontal: 1}, {type: crop, size: 0.9}]
real: {dataset: ../format_1/run/coco/train.json, images: 1}
export: [coco]
train: {type: yolo, task: segment, model: tiny-seg.yaml}
