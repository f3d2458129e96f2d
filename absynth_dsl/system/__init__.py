"""The machine, the process and its files. Nothing here imports NumPy, so that a process can be tuned before that."""
