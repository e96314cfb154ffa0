"""Orders that draw rows instead of visiting each once, and negatives for a batch's rows."""
