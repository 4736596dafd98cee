"""Compiles WebGPU kernel manifests and WGSL templates into a plain Python package."""

__version__ = "0.1.0"
