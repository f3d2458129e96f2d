# A 3D camera, as ROS's camera_calibration writes it.
image_width: 1280
image_height: 960
camera_name: cell
camera_matrix:
  rows: 3
  cols: 3
  data: [2410.0, 0.0, 642.3, 0.0, 2408.5, 476.9, 0.0, 0.0, 1.0]
distortion_model: plumb_bob
distortion_coefficients:
  rows: 1
  cols: 5
  data: [-0.08, 0.11, 0.0002, -0.0003, 0.0]
