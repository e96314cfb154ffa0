"""scikit-learn's three svmlight functions, with its arguments, results and error types.

>>> import io
>>> X, y = load_svmlight_file(io.BytesIO(b"1 1:0.5 3:2\\n0 2:1\\n"))
>>> X.toarray().tolist(), y.tolist()
([[0.5, 0.0, 2.0], [0.0, 1.0, 0.0]], [1.0, 0.0])
>>> out = io.BytesIO()
>>> dump_svmlight_file(X, y, out)
>>> out.getvalue()
b'1 0:0.5 2:2\\n0 1:1\\n'
"""

from feedline.svmlight.dumping import dump_svmlight_file
from feedline.svmlight.loading import load_svmlight_file, load_svmlight_files

__all__ = ["dump_svmlight_file", "load_svmlight_file", "load_svmlight_files"]
