"""Times text generation beside llama.cpp and ONNX Runtime."""
