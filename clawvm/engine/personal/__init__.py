"""Exporting all that is stored about one user, and nothing of anyone else."""
