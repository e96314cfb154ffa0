"""Rows in and out: `fl.read`, `fl.write` and `fl.convert`."""
