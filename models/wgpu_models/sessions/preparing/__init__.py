"""From a file to a graph in the newest opset, with its constants folded and its nodes fused."""
