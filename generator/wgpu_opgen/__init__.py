"""Compiles WebGPU kernel manifests and WGSL templates into a plain Python package."""
