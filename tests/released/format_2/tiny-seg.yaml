nc: 1
backbone:
  - [-1, 1, Conv, [8, 3, 2]]
  - [-1, 1, Conv, [8, 3, 2]]
head:
  - [[1], 1, Segment, [nc, 8, 32]]
reg_max: 4
