"""Rewrites a graph into fewer nodes that give the same results."""
