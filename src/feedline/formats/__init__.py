"""One file a format: its options, columns, reader and writer."""
