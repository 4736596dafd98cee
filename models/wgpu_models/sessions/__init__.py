"""ONNX files: `preparing` makes a graph of our ops from one, and `running` runs that graph."""
