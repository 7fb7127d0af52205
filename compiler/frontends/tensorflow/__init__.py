"""Reads TensorFlow's files. The message types come from TensorBoard, so TensorFlow need not be installed."""
