"""What a column and a chunk are, and how Arrow's and users' arrays become them."""

# Pickles name this class as feedline.columns.Ragged.
from feedline.columns.column import Ragged

__all__ = ["Ragged"]
