"""Tables of cells under a header."""
