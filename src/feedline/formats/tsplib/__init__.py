"""TSPLIB's instances and tours."""
