"""What the kernels run on: compilation, vector lanes and threads."""
