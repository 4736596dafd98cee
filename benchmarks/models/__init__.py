"""Whole ONNX models beside ONNX Runtime WebGPU: python -m benchmarks.models"""
