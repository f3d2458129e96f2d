"""The dataset formats of other tools, each with its reader beside its writer. A writer is an `Exporter` plugin."""
