"""Runs a prepared graph as few scheduled segments as its values allow."""
