"""Generates text with Llama-shaped models."""
