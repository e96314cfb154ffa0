"""The shapes that a batch can take."""
