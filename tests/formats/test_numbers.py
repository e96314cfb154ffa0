"""Reals against Python's float(), bit for bit, and in their shortest form when written."""

import io
import math
import random
from decimal import Decimal, localcontext

import numpy as np
import pytest

import feedline as fl

DTYPES = ["float32", "float64"]


def spellings(count):
    rng = np.random.default_rng(0)
    share = count // 8
    digits = rng.integers(0, 2**63, (4, share)) >> rng.integers(0, 63, (4, share))
    places = rng.integers(0, 22, (4, share)).tolist()
    first, second, third, fourth = digits.tolist()
    texts = [f"{n % 10**p}.{n // 10**p}" for n, p in zip(first, places[0], strict=True)]
    texts += [f"-0.{n:0{p}}" for n, p in zip(second, places[1], strict=True)]
    texts += [
        f"{n // 1000}.{n % 1000}e{3 * p - 46:+03}" for n, p in zip(third, places[2], strict=True)
    ]
    texts += [
        f"+.{n}E-{16 * p}" if p % 2 else f"{n}." for n, p in zip(fourth, places[3], strict=True)
    ]
    texts += map(repr, rng.random(share).tolist())
    texts += map("{:.6g}".format, (rng.standard_normal(share) ** 5).tolist())
    # Half way between two floats, where rounding once and rounding twice differ.
    floats = (10 ** rng.uniform(-3, 6, share)).astype(np.float32)
    ties = ((floats.astype(np.float64) + np.nextafter(floats, np.float32(np.inf))) / 2).tolist()
    texts += [f"{tie:.{9 + n % 13}{'ge'[n % 2]}}" for n, tie in enumerate(ties)]
    texts += map(repr, np.nextafter(ties, rng.choice([0, np.inf], share)).tolist())
    return texts


def assert_read_exactly(texts, dtype):
    with np.errstate(over="raise"):
        wanted = np.array(list(map(float, texts))).astype(dtype)
    # As labels they take the portable path, and as values the vector code.
    rows = [texts[start : start + 50] for start in range(0, len(texts), 50)]
    as_values = "\n".join("0 7:" + " 7:".join(row) for row in rows)
    values = fl.read(io.BytesIO(as_values.encode()), fl.Libsvm(dtype=dtype))["values"].values
    labels = fl.read(io.BytesIO("\n".join(texts).encode()), fl.Libsvm(dtype=dtype))["label"]
    bits = f"u{wanted.itemsize}"
    for found in (values, labels):
        assert [texts[i] for i in np.flatnonzero(found.view(bits) != wanted.view(bits))] == []


def test_a_million_spellings():
    texts = spellings(1_000_000)
    for dtype in DTYPES:
        assert_read_exactly(texts, dtype)


@pytest.mark.parametrize("dtype", DTYPES)
def test_rare_spellings(dtype):
    texts = "261161580000000 1e-10 0.30000000000000004 4.9e-324 2.4e-324 1e-400 -1e-400 0. -0 -.0"
    texts += (
        " +1 .5 5. 1E-3 nan -NaN +inf -Infinity 0e999999999999999999999 1e-99999999999999999999"
    )
    texts += " 9007199254740993 18446744073709551616 18446744073709551616.5 3.4028235e38 1e-45"
    long = ["0." + "3" * 400, "0" * 400 + "1.5", "0." + "0" * 400 + "1e401", "1" * 400 + "e-390"]
    assert_read_exactly(texts.split() + long, dtype)


def test_ties_between_doubles_with_hundreds_of_digits():
    rng, texts = random.Random(0), []
    for _ in range(300):
        low = math.ldexp(rng.random(), rng.randint(-1070, 1020))
        with localcontext(prec=1200):
            tie = (Decimal(low) + Decimal(math.nextafter(low, math.inf))) / 2
            texts += [str(tie), str(tie.next_plus()), str(tie.next_minus())]
    assert_read_exactly(texts, "float64")


@pytest.mark.parametrize(
    "text", ["1_0", "0x10", "1e", "1e+", "e5", "--1", "+-1", ".", "1f", "infin"]
)
def test_what_is_no_number(text):
    with pytest.raises(fl.FormatError, match='expected a number after "1:"'):
        fl.read(io.BytesIO(f"1 1:{text}".encode()), "libsvm")


@pytest.mark.parametrize(
    ("text", "dtype"), [("1e400", "float64"), ("-1.79769313486e+308", "float32")]
)
def test_a_number_too_large_names_the_option(text, dtype):
    with pytest.raises(fl.FormatError, match=f'too large for dtype="{dtype}"'):
        fl.read(io.BytesIO(f"1 1:{text}".encode()), fl.Libsvm(dtype=dtype))


@pytest.mark.parametrize("dtype", DTYPES)
def test_written_reals_are_short_and_exact(dtype, tmp_path):
    numbers = np.frombuffer(np.random.default_rng(0).bytes(160_000), dtype)
    # A float whose shortest form is wrong when it is read by way of a double.
    awkward = np.array([0x15AE43FD, 0x95AE43FD], np.uint32).view(np.float32)
    plain = np.array([1, 100000, 0.1, -0.0, np.inf], dtype)
    numbers = np.concatenate([plain, numbers[~np.isnan(numbers)], awkward], dtype=dtype)
    rows = {"label": numbers, "ids": np.empty((len(numbers), 0), int)}
    fl.write(fl.Dataset.from_arrays(rows), tmp_path / "out", "libsvm")
    assert fl.read(tmp_path / "out", fl.Libsvm(dtype=dtype))["label"].tobytes() == numbers.tobytes()
    lines = (tmp_path / "out").read_text().split()
    assert lines[:5] == ["1", "100000", "0.1", "-0", "inf"]
    for line, number in zip(lines[5:-2], numbers[5:-2], strict=True):
        assert len(line) <= len(np.format_float_scientific(number, trim="-"))
