"""What lies behind a Dataset: chunks, and views of them that copy no rows."""
