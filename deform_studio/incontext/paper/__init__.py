"""The published DeformPIC network, with its tasks, dataset folder and training."""
