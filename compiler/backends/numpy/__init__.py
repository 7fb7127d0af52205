"""The numpy backend: the neutral reference, whose kernels call no other runtime."""
