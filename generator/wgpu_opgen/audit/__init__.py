"""Finds out what an op's selection does, by running its generated code on many requests."""
