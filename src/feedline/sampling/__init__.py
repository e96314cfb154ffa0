"""Orders that draw rows instead of visiting each once."""
