"""These are scikit-learn's three svmlight functions, with its arguments, results and errors."""

from feedline.svmlight.dumping import dump_svmlight_file
from feedline.svmlight.loading import load_svmlight_file, load_svmlight_files

__all__ = ["dump_svmlight_file", "load_svmlight_file", "load_svmlight_files"]
