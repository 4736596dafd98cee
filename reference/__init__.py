"""What tests and benchmarks both judge the ops by: float64 formulas, hard inputs, ONNX graphs."""
