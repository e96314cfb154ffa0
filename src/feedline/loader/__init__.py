"""The Loader: its position, its threads and its adapters to the frameworks."""
