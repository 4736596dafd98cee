"""Arrays of either library go in as they are, and results come back to either."""

import numpy as np
import torch

import wgpu_ops as ops

torch.manual_seed(0)
x, skip = torch.randn(2, 8, 128, 768)
gamma = np.linspace(0.5, 1.5, 768)  # float64 follows the dtype of the other arguments.

y = ops.SkipLayerNormalization(epsilon=1e-5)(x, skip, gamma)

expected = torch.nn.functional.layer_norm(x + skip, [768], torch.from_numpy(gamma).float())
print(f"largest difference from torch: {(torch.from_dlpack(y) - expected).abs().max():.1e}")
print("as a numpy array:", np.asarray(y).dtype, np.asarray(y).shape)
