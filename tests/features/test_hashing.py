import numpy as np
import pytest
from twins import features as twin

import feedline as fl
from feedline.features import Hash, Pipeline


def hashes(column, buckets=2**32, **options):
    return Pipeline([Hash("a", buckets, **options)])({"a": column})["a"].tolist()


def test_texts_of_every_length_equal_xxhash():
    rng = np.random.default_rng(0)
    texts = [
        "".join(rng.choice(list(letters), n)) for n in range(90) for letters in ("abc", "aé字")
    ]
    assert hashes(texts) == [twin.hashed(text, 2**32) for text in texts]
    assert hashes(texts, 97, prefix="site=") == [twin.hashed(f"site={t}", 97) for t in texts]


def test_numbers_are_hashed_as_their_text():
    numbers = [0, 7, -7, 2**32, 2**63 - 1, -(2**63)]
    assert hashes([*numbers, -1]) == hashes([*map(str, numbers), ""])
    assert hashes(numbers, hex=True) == hashes([f"{n % 2**64:08x}" for n in numbers])
    assert hashes(np.uint64([2**64 - 1])) == hashes([str(2**64 - 1)])
    assert hashes([7.0, np.nan]) == hashes(["7", ""])


def test_criteo_is_hashed_as_by_paddlerec():
    tokens = [
        [f"{i * 2654435761 % 2**32 >> row:08x}" if i % 5 else "" for i in range(26)]
        for row in (0, 9)
    ]
    wanted = [[twin.hashed(f"{14 + i}{t}", 1_000_001) for i, t in enumerate(row)] for row in tokens]
    sparse = np.array([[int(t or "-1", 16) for t in row] for row in tokens])
    assert hashes(sparse, 1_000_001) == wanted


def test_shared_fields_do_not_collide():
    assert hashes(np.full((1, 3), 5), 1, shared=True) == [[0, 1, 2]]
    with pytest.raises(ValueError, match="too many for int32"):
        hashes(np.full((1, 2), 5), 2**31, shared=True, dtype="int32")
    with pytest.raises(ValueError, match="2 fields, but 1 prefixes"):
        hashes(np.full((1, 2), 5), prefix=["x"])


@pytest.mark.parametrize(
    "options", [{}, {"prefix": "a"}, {"prefix": "", "hex": False, "shared": True}]
)
def test_a_list_gets_the_same_ids_alone_as_among_others_or_is_refused(options):
    pipeline, lists = Pipeline([Hash("a", 1000, **options)]), [[11, 12], [13]]
    wanted = pipeline({"a": lists})["a"].row(0).tolist()
    with pytest.raises(ValueError, match="may be fields or ragged rows"):
        pipeline({"a": lists[:1]})
    pipeline.fit(fl.Dataset.from_arrays({"a": lists}))
    assert pipeline({"a": lists[:1]})["a"].row(0).tolist() == wanted


def test_without_prefix_and_hex_a_value_has_one_hash_in_any_shape():
    assert hashes([[11, 12]], prefix="", hex=False) == [hashes([11, 12])]


@pytest.mark.parametrize(("dtype", "exact"), [(np.float32, 2**24), (np.float64, 2**53)])
def test_reals_that_may_be_rounded_ids_are_refused(dtype, exact):
    assert hashes(np.array([exact], dtype)) == hashes([exact])
    with pytest.raises(ValueError, match="would merge categories"):
        hashes(np.array([np.nan, exact + 3], dtype))
