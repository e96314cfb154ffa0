"""Folders of memory-mapped Arrow shards, and the cache made of them."""
