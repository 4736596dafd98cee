"""Lists and `array.array` in, lists out. Nothing but wgpu needs to be installed."""

from array import array

import wgpu_ops as ops

x = ops.tensor(array("f", [1, 2, 3, 4, 10, 20, 30, 50]), shape=(2, 4))

normalized = ops.LayerNormalization()(x, [1, 1, 1, 1])  # Stays on the GPU.
probabilities = ops.Softmax()(normalized)

print(probabilities)
for row in probabilities.tolist():
    print(*(f"{value:.3f}" for value in row))
