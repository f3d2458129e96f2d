"""The stages, in the order of `pipeline.run.STAGES`."""
