"""svmlight files as SciPy matrices, through the libsvm scanner."""

import bz2
import gzip
import io
import os
import sys
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, closing, nullcontext
from dataclasses import dataclass
from numbers import Integral
from typing import Any, BinaryIO, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import DTypeLike
from scipy import sparse

from feedline.columns.chunks import Chunk, chunk_rows
from feedline.columns.column import Array, Int64Array, offsets_from
from feedline.formats.base import ScanOptions
from feedline.formats.libsvm import ABSENT, Libsvm
from feedline.formats.text.driver import Start
from feedline.runtime.arguments import boolean
from feedline.runtime.errors import FormatError, WrongArgument
from feedline.runtime.threads import thread_count
from feedline.sources.blocks import as_text
from feedline.sources.files import File, resolve
from feedline.sources.stored import InMemory
from feedline.svmlight.parameters import InvalidParameter, is_count, require

# A path, a file descriptor or a binary file object.
Readable: TypeAlias = str | os.PathLike[str] | int | BinaryIO


def load_svmlight_file(
    f: Readable,
    *,
    n_features: int | None = None,
    dtype: DTypeLike = np.float64,
    multilabel: bool = False,
    zero_based: bool | str = "auto",
    query_id: bool = False,
    offset: int = 0,
    length: int = -1,
) -> tuple[Any, ...]:
    """Read an svmlight file as a sparse matrix and its labels.

    Args:
        f: A path, a file descriptor or a binary file object.
        n_features: The matrix's width. By default the largest id is the last column.
        dtype: The dtype of the matrix.
        multilabel: True reads several labels a row, such as `1,4,7`.
        zero_based: Whether ids count from 0. As in scikit-learn, "auto" takes them to count from 1
            unless one is 0. `load_svmlight_files` makes one choice for training and test files.
        query_id: True also gives each row's `qid`.
        offset: Skips to the first line that starts after this byte. It needs `n_features`.
        length: If positive, stops after the line that reaches this many bytes past `offset`. It
            needs `n_features`.

    Returns:
        `(X, y)`, or `(X, y, query_id)`, which the caller owns. X is a CSR matrix [rows,
        n_features]. y is float64 [rows], or with `multilabel` a list of tuples. query_id is int64.

    Examples:
        >>> X, y = load_svmlight_file(io.BytesIO(b"1 1:0.5 3:2\\n0 2:1\\n"))
        >>> X.toarray().tolist(), y.tolist()
        ([[0.5, 0.0, 2.0], [0.0, 1.0, 0.0]], [1.0, 0.0])
    """
    is_file = isinstance(f, str | os.PathLike) or is_count(f) or hasattr(f, "read")
    require(is_file, "f", f, "a path, a file descriptor or a binary file object")
    loaded = load_svmlight_files(
        [f],
        n_features=n_features,
        dtype=dtype,
        multilabel=multilabel,
        zero_based=zero_based,
        query_id=query_id,
        offset=offset,
        length=length,
    )
    return tuple(loaded)


def load_svmlight_files(
    files: Iterable[Readable],
    *,
    n_features: int | None = None,
    dtype: DTypeLike = np.float64,
    multilabel: bool = False,
    zero_based: bool | str = "auto",
    query_id: bool = False,
    offset: int = 0,
    length: int = -1,
) -> list[Any]:
    """Read several svmlight files as matrices of one width and one index base.

    Args:
        files: Paths, file descriptors or binary file objects.
        n_features: The matrices' width. By default the largest id of all is the last column.
        dtype: The dtype of the matrices.
        multilabel: True reads several labels a row.
        zero_based: Whether ids count from 0. "auto" takes them to count from 1 unless one is 0.
        query_id: True also gives each file's `qid`s, after its labels.
        offset: Where to start in each file, as in `load_svmlight_file`.
        length: How far to read in each file, as in `load_svmlight_file`.

    Returns:
        `[X1, y1, X2, y2, ...]`, each as from `load_svmlight_file`.

    Examples:
        >>> files = io.BytesIO(b"1 1:0.5\\n"), io.BytesIO(b"0 3:1\\n")
        >>> X_train, y_train, X_test, y_test = load_svmlight_files(files)
        >>> X_train.shape, X_test.shape
        ((1, 3), (1, 3))
    """
    require(isinstance(files, Iterable), "files", files, "a list of files")
    require(n_features is None or is_count(n_features, 1), "n_features", n_features, "at least 1")
    require(is_count(offset), "offset", offset, "a whole number of at least 0")
    require(isinstance(length, Integral), "length", length, "a whole number")
    boolean("multilabel", multilabel, InvalidParameter)
    boolean("query_id", query_id, InvalidParameter)
    guess = isinstance(zero_based, str) and zero_based == "auto"
    if not guess:
        boolean('zero_based, unless "auto",', zero_based, InvalidParameter)
    if offset or length > 0:
        guess = False  # parts of one file must agree
        if n_features is None:
            raise WrongArgument("n_features is required when offset or length is specified.")

    loaded = []
    for f in files:
        with _opened(f, seeks=offset > 0 or length > 0) as stream:
            loaded.append(_load(stream, np.dtype(dtype), multilabel, offset, length))
        if not zero_based and loaded[-1].least_id == 0:
            raise ValueError("Invalid index 0 in a file read with zero_based=False.")
    if not loaded:
        raise WrongArgument("files is empty")
    base = int(not zero_based or (guess and all(rows.least_id for rows in loaded)))
    width = max(int(rows.ids.max(initial=base)) for rows in loaded) - base + 1
    if n_features is not None and n_features < width:
        raise ValueError(f"n_features was set to {n_features}, but the ids need {width} features")
    result = []
    for rows in loaded:
        result += [_matrix(rows, base, n_features or width), rows.labels, rows.qids][: 2 + query_id]
    return result


class _FileRows(NamedTuple):
    """The rows of one file, with their ids as written."""

    labels: Array | list[tuple[float, ...]]
    ids: Int64Array
    values: Array
    offsets: Int64Array
    qids: Int64Array
    least_id: int | None


@dataclass(frozen=True, kw_only=True)
class _HeaderlessLibsvm(Libsvm):
    """A libsvm format that never takes the first line for a header, like scikit-learn's."""

    def _start(self, head: bytes, path: str) -> Start:
        return super()._start(b"", path)


def _opened(f: Any, *, seeks: bool) -> AbstractContextManager[BinaryIO]:
    if hasattr(f, "read"):
        if isinstance(f.read(0), str):
            raise TypeError('this file object gives text. Open it with mode "rb".')
        return nullcontext(f)
    if isinstance(f, int):
        return open(f, "rb", closefd=False)
    # An offset counts the bytes after decompression.
    openers: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open} if seeks else {}
    return openers.get(os.path.splitext(f)[1], open)(os.fspath(f), "rb")


def _load(
    stream: BinaryIO, dtype: DTypeLike, multilabel: bool, offset: int, length: int
) -> _FileRows:
    if offset:
        stream.seek(offset)
        stream.readline()  # this line belongs to the previous range of bytes
    (file,) = resolve(stream)
    name = f"{file.name} from byte {offset}" if offset else file.name
    if length > 0:
        file = File(InMemory(name, _lines_until(stream, offset + length)))
    file.name = name
    file, label_sets = _split_off_labels(file) if multilabel else (file, [])

    chunks: list[Chunk] = []
    scanned = 0
    format = _HeaderlessLibsvm(dtype="float64", max_line_bytes=2**62)
    with closing(format._scan([file], ScanOptions(thread_count(None)))) as pieces:
        for piece in pieces:
            _check(piece.chunk, name, scanned)
            scanned += chunk_rows(piece.chunk)
            chunks.append(piece.chunk)
    qids = np.empty(0, np.int64)
    if any("qid" in chunk for chunk in chunks):
        qids = np.concatenate([c.get("qid", np.full(chunk_rows(c), ABSENT["qid"])) for c in chunks])
    offsets = offsets_from(np.concatenate([chunk["ids"].lengths for chunk in chunks]))
    ids = np.concatenate([chunk.pop("ids").values for chunk in chunks])
    with np.errstate(over="ignore"):
        parts = [chunk.pop("values").values for chunk in chunks]
        values = np.concatenate(parts, dtype=dtype, casting="unsafe")
    labels = label_sets if multilabel else np.concatenate([chunk["label"] for chunk in chunks])
    return _FileRows(labels, ids, values, offsets, qids, int(ids.min()) if len(ids) else None)


def _lines_until(stream: BinaryIO, end: int) -> bytes:
    """Read up to byte `end`, and on to the end of the first record that reaches past it."""
    parts = []
    while (left := end - stream.tell()) > 0 and (part := stream.read(min(left, 1 << 24))):
        parts.append(part)
    whole, feed, last = b"".join(parts).rpartition(b"\n")
    parts = [whole, feed, last + stream.readline()]
    while parts[-1] and not parts[-1].partition(b"#")[0].strip():
        parts.append(stream.readline())
    return b"".join(parts)


def _split_off_labels(file: File) -> tuple[File, list[tuple[float, ...]]]:
    """A copy of `file` whose labels are all 0, and the true labels, which may be any reals."""
    rest, labels = io.BytesIO(), []
    with file.open() as stream:
        lines = as_text(stream.read(), errors="replace").encode().splitlines()
    for number, line in enumerate(lines, 1):
        if not (tokens := line.partition(b"#")[0].split(None, 1)):
            rest.write(b"\n")
            continue
        listed = [] if b":" in tokens[0] else tokens.pop(0).split(b",")
        try:
            labels.append(tuple(sorted(map(float, listed))))
        except ValueError as error:
            raise FormatError(
                f"expected labels such as 1,4,7: {error}", file.name, number
            ) from None
        rest.write(b" ".join([b"0", *tokens, b"\n"]))
    return File(InMemory(file.name, rest.getvalue())), labels


def _check(chunk: Chunk, name: str, first_row: int) -> None:
    """Refuse what `fl.read` takes, but scikit-learn does not."""
    if "weight" in chunk:
        raise FormatError("a label has a weight after it. fl.read takes such files.", name)
    ids, offsets = chunk["ids"]
    if ids.max(initial=0) >= 2**31:
        raise OverflowError(f"{name}: the id {ids.max()} is past int32. fl.read takes such files.")
    falls = np.zeros(len(ids) + 1, bool)
    np.less_equal(ids[1:], ids[:-1], out=falls[1:-1])
    falls[offsets] = False
    if falls.any():
        row = first_row + np.searchsorted(offsets, falls.argmax(), side="right") - 1
        raise FormatError(
            f"the ids of row {row} should be sorted and unique. fl.read takes such files.", name
        )


def _matrix(rows: _FileRows, base: int, width: int) -> sparse.csr_array | sparse.csr_matrix:
    if base:
        np.subtract(rows.ids, base, out=rows.ids)
    matrix = sparse.csr_array((rows.values, rows.ids, rows.offsets), (len(rows.offsets) - 1, width))
    matrix.has_canonical_format = True
    # A program that set scikit-learn's sparse_interface has already imported it.
    sklearn = sys.modules.get("sklearn")
    gives_arrays = sklearn and sklearn.get_config().get("sparse_interface") == "sparray"
    return matrix if gives_arrays else sparse.csr_matrix(matrix)
