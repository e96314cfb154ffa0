"""What `feedline info` and `feedline check` find in a source that need not fit in memory."""
