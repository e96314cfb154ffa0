"""The types that the layouts return, and the `Columns` that a custom layout is given."""

from feedline.layouts.base import Columns, Layout
from feedline.layouts.fieldwise import Field
from feedline.layouts.keyed import Jagged
from feedline.layouts.padding import Padded
from feedline.layouts.sparse import Coo

__all__ = ["Columns", "Coo", "Field", "Jagged", "Layout", "Padded"]
