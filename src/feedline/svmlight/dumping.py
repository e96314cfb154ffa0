"""Matrices as svmlight files, through the native line writer."""

import errno
import io
import os
from os.path import abspath, dirname
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from feedline.columns.chunks import Chunk, chunk_rows
from feedline.columns.column import Array, Ragged
from feedline.formats.text.writer import LinePart, RowSlice, write_lines
from feedline.runtime.arguments import boolean
from feedline.sources.destinations import open_destination
from feedline.svmlight.parameters import InvalidParameter, require
from feedline.tables.chunked import Chunked


def dump_svmlight_file(
    X: ArrayLike | sparse.sparray,
    y: ArrayLike | sparse.sparray,
    f: str | os.PathLike[str] | BinaryIO,
    *,
    zero_based: bool = True,
    comment: str | bytes | None = None,
    query_id: ArrayLike | None = None,
    multilabel: bool = False,
) -> None:
    """Write a matrix and its labels as an svmlight file.

    Reals take the shortest form that gives the same float64.

    Args:
        X: A dense or sparse matrix [rows, features].
        y: The labels [rows].
        f: A path, which gets the whole file or none, or a binary file object.
        zero_based: True counts the ids from 0, and False from 1.
        comment: Text to put above the rows.
        query_id: Integers [rows], each row's `qid`.
        multilabel: True takes `y` as [rows, classes], which is not 0 where a row has the class.

    Examples:
        >>> dump_svmlight_file([[0.5, 0, 2]], [1], out := io.BytesIO())
        >>> out.getvalue()
        b'1 0:0.5 2:2\\n'
    """
    writable = isinstance(f, str | os.PathLike) or hasattr(f, "write")
    require(writable, "f", f, "a path or a binary file object")
    require(isinstance(comment, str | bytes | None), "comment", comment, "text")
    boolean("zero_based", zero_based, InvalidParameter)
    boolean("multilabel", multilabel, InvalidParameter)
    heading = _heading(comment, zero_based)
    chunk = _entries(_checked("X", X), zero_based)
    rows = chunk_rows(chunk)
    chunk |= _labels(_checked("y", y), rows, multilabel) | _queries(query_id, rows)
    if isinstance(f, io.TextIOBase):
        raise TypeError('this file object takes text. Open it with mode "wb".')
    if isinstance(f, str | os.PathLike) and not os.path.exists(dirname(f := abspath(f))):
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), f)
    with open_destination(f) as out:
        out.write(heading)
        write_lines(Chunked([chunk]), out, _parts, indent=True)


def _heading(comment: str | bytes | None, zero_based: bool) -> bytes:
    if not comment:
        return b""
    text = (comment.decode("ascii") if isinstance(comment, bytes) else comment).encode()
    if b"\0" in text:
        raise ValueError("comment holds a NUL byte")
    base = b"zero" if zero_based else b"one"
    heading = b"# Written by feedline\n# Column indices are %s-based\n#\n" % base
    return heading + b"".join(b"# %s\n" % line for line in text.splitlines())


def _checked(name: str, given: Any) -> Array | sparse.csr_array:
    """`given` as an array or a CSR matrix with sorted ids. It must be finite and not empty."""
    if sparse.issparse(given):
        array = given.tocsr()
        array = array if array.has_sorted_indices else array.sorted_indices()
        numbers = array.data
    else:
        like_array = hasattr(given, "__len__") and not isinstance(given, str | np.matrix)
        require(like_array, name, given, "an array or a sparse matrix")
        array = np.asarray(given)
        numbers = array = array.astype(np.float64) if array.dtype == object else array
    if numbers.dtype.kind not in "biuf" or not np.isfinite(numbers).all():
        raise ValueError(f"{name} must hold real numbers, without NaN or infinity")
    if array.ndim not in (1, 2) or 0 in array.shape:
        raise ValueError(f"{name} must have one or two axes, none empty, not {array.shape}")
    return array


def _widened(numbers: Array) -> Array:
    """Floats as float64, the type that they will be read in."""
    return numbers.astype(np.float64, copy=False) if numbers.dtype.kind == "f" else numbers


def _labels(y: Any, rows: int, multilabel: bool) -> Chunk:
    if y.shape != (rows, *(y.shape[-1:] if multilabel else (1,) * sparse.issparse(y))):
        wanted = f"({rows}, n_classes)" if multilabel else f"({rows},)"
        raise ValueError(f"expected y of shape {wanted}, got {y.shape}")
    if not multilabel:
        return {"label": _widened(y.toarray()[:, 0] if sparse.issparse(y) else y)}
    classes = sparse.csr_array(y != 0)
    return {"label": Ragged(classes.indices, classes.indptr.astype(np.int64))}


def _entries(X: Array | sparse.csr_array, zero_based: bool) -> Chunk:
    if X.ndim != 2:
        raise ValueError(f"X must have the shape (n_samples, n_features), not {X.shape}")
    matrix = sparse.csr_array(_widened(X)) if isinstance(X, np.ndarray) else X
    offsets = matrix.indptr.astype(np.int64)
    ids = matrix.indices if zero_based else np.add(matrix.indices, 1, dtype=np.int64)
    return {"ids": Ragged(ids, offsets), "values": Ragged(matrix.data, offsets)}


def _queries(query_id: ArrayLike | None, rows: int) -> Chunk:
    if query_id is None:
        return {}
    require(hasattr(query_id, "__len__"), "query_id", query_id, "an array")
    qids = np.asarray(query_id)
    if qids.shape[:1] != (rows,):
        raise ValueError(f"expected query_id of shape ({rows},), got {qids.shape}")
    require(qids.ndim == 1 and qids.dtype.kind in "iu", "query_id", qids, "an integer a row")
    return {"qid": qids}


def _parts(rows: RowSlice) -> list[LinePart]:
    """The parts of a line as scikit-learn writes it, which ends in a blank if it has no ids."""
    labels, ids = rows.entries("label"), rows.ids("ids")
    blank = " " if not isinstance(rows.chunk["label"], Ragged) else ""
    has_qid = "qid" in rows.chunk
    parts = [LinePart([(",", labels.values, "" if has_qid else blank)], labels.offsets, lead="")]
    if has_qid:
        parts.append(LinePart([(" qid:", rows.integers("qid"), " ")]))
    cells = [(" ", ids.values, ":"), ("", _widened(rows.beside("values", ids)), "")]
    return [*parts, LinePart(cells, ids.offsets, lead="" if has_qid or blank else " ")]
