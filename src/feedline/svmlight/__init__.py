"""These are scikit-learn's three svmlight functions, with its arguments, results and errors.

They do not need scikit-learn. Only here is an index base guessed (`zero_based="auto"`): `fl.read`
keeps ids as they are written. They differ from scikit-learn's in these ways:

- Reals are written in their shortest exact form, where 16 digits can change a value.
- A path is written whole or not at all, and compressed as its name says.
- Compression is told by the content, and may also be xz, zstd or zip. With `offset` or `length`
  it is told as scikit-learn does.
- Where only some rows have a `qid`, the others get -1, and the array is not shorter.
- `1e400`, `1_000` and an id `+3` are a ValueError.
- Errors name the file, and the line or row.
"""

from feedline.svmlight.dumping import dump_svmlight_file
from feedline.svmlight.loading import load_svmlight_file, load_svmlight_files

__all__ = ["dump_svmlight_file", "load_svmlight_file", "load_svmlight_files"]
