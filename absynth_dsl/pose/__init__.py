"""6D poses of detections: what a model keeps for them, their estimation, their pictures and their scores."""
