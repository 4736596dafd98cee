"""What generated ops run on. Every generated package holds its own copy."""
