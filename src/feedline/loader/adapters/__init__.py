"""A Loader as the object that PyTorch, Keras or TensorFlow expects."""
