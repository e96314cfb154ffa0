"""What `tsp` and `vrp` share: instances, the labelling loop, generated data and batches."""
