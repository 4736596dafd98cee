"""Notes what a function does while it is being recorded."""
