"""The one runner: from a study's points to their result folders and its table, here or on Slurm."""
