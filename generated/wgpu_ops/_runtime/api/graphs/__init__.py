"""Builds a graph from op calls, and compiles its schedule for a device."""
