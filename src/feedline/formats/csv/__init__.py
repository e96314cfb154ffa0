"""Tables of cells, with a header or without."""
