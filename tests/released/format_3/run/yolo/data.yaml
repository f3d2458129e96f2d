train: images/train
val: images/val
names:
  0: gone
  1: gear
