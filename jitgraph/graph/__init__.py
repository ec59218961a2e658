"""TensorFlow 1's way of working: build a graph of deferred operations, then run parts of it in a session.

graphs, tensors, building   what a graph is made of
ops, nn, image_ops, ...     the operations: a dtype rule, a static-shape rule, and NumPy code
dataflow                    prunes a run, and resolves its reads and writes of variables
program, stages             cut it into segments, which are traced and compiled
session                     caches those, and commits
api                         the names that `jitgraph` offers as its own
"""
