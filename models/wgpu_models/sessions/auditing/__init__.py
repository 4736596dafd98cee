"""What becomes of each node of a file, and where the time of a run goes."""
