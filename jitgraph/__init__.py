"""jitgraph: NumPy code and TensorFlow 1 style graphs, compiled to fused, threaded loops."""
