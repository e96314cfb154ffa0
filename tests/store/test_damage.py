import json

import numpy as np
import pytest
from plain import as_dict
from records import dataset_of, plain_rows

import feedline as fl
from feedline.store import manifest
from feedline.store.opening import open_store


@pytest.fixture
def store(tmp_path):
    dataset_of(plain_rows(6)).save(tmp_path / "store")
    return tmp_path / "store"


def rewrite(store, change):
    """Change the manifest and mend its checksum, so that the other checks are reached."""
    described = json.loads((store / "manifest.json").read_text())
    change(described)
    described["crc32"] = manifest._checksum(manifest._checked_texts(described))
    (store / "manifest.json").write_text(json.dumps(described))


def test_any_changed_byte_is_found_and_never_crashes(store):
    path = next(store.glob("*.arrow"))
    whole = path.read_bytes()
    shard = open_store(store).manifest.shards[0]
    body = range(shard.head_bytes, len(whole) - shard.tail_bytes)
    found_in_use = 0
    for place in [*range(0, len(whole), 29), *body[::3]]:
        changed = bytearray(whole)
        changed[place] ^= 0x41
        path.unlink()
        path.write_bytes(changed)
        if place not in body:
            with pytest.raises(fl.StoreError, match="header or footer"):
                fl.read(store)
            continue
        with pytest.raises(fl.StoreError, match="checksum"):
            open_store(store).verify(1)
        data = fl.read(store)
        for view in (data, data.take([5, 0, 1, 2, 3, 4])):
            try:
                view.to_arrow().validate()
            except fl.StoreError:
                found_in_use += 1
    assert found_in_use > 100


@pytest.mark.parametrize("keep", [0, 7, -1])
def test_a_shard_cut_short(store, keep):
    path = next(store.glob("*.arrow"))
    path.write_bytes(path.read_bytes()[:keep])
    with pytest.raises(fl.StoreError, match=f"{path.name}.* bytes instead of"):
        fl.read(store)


def test_shards_without_their_manifest_are_not_replaced_unasked(store):
    (store / "manifest.json").unlink()
    for append in (False, True):
        with pytest.raises(FileExistsError, match="holds shards"):
            fl.Dataset.from_arrays({"x": [1]}).save(store, append=append)
    assert len(list(store.glob("*.arrow"))) == 1


def test_a_missing_shard_or_manifest(store):
    next(store.glob("*.arrow")).unlink()
    with pytest.raises(fl.StoreError, match="a shard is missing"):
        fl.read(store)
    (store / "manifest.json").unlink()
    with pytest.raises(fl.StoreError, match=r"no manifest\.json"):
        fl.read(store)


@pytest.mark.parametrize(
    "change",
    [
        lambda m: m["shards"][0].update(file="../../etc/passwd"),
        lambda m: m["shards"][0].update(file="/dev/zero"),
        lambda m: m["shards"][0].update(rows=-1),
        lambda m: m["shards"][0].update(rows=10**30),
        lambda m: m["shards"][0].update(bytes="many"),
        lambda m: m["shards"][0].update(head_bytes=2**50),
        lambda m: (m["shards"][0].update(rows=2**40), m.update(rows=2**40)),
        lambda m: m.update(rows=7),
        lambda m: m.update(shards=None),
        lambda m: m.update(version=0),
        lambda m: m.pop("schema"),
        lambda m: m["schema"][0].update(dtype="object"),
        lambda m: m["schema"][0].update(name="other"),
        lambda m: m["schema"][0].update(shape=[2**40]),
        lambda m: m["schema"][0].update(shape=[1000]),
        lambda m: m["schema"][0].update(shape=[None]),
        lambda m: m["schema"][0].update(dtype="text"),
        lambda m: m["schema"][0].update(dtype="float64"),
        lambda m: m["schema"][2].update(shape=[3, None]),
        lambda m: m.update(shared_offsets=[["row", "ids"]]),
        lambda m: m.update(shared_offsets=[["nothing"]]),
    ],
)
def test_a_manifest_with_wild_contents(store, change):
    rewrite(store, change)
    with pytest.raises(fl.StoreError, match="damaged"):
        fl.read(store)


@pytest.mark.parametrize("content", [b"", b"[]", b"\xff\xfe", b"[" * 100_000, b'{"version": 1}'])
def test_a_manifest_that_is_none(store, content):
    (store / "manifest.json").write_bytes(content)
    with pytest.raises(fl.StoreError, match="damaged"):
        fl.read(store)
    fl.Dataset.from_arrays({"x": np.arange(2)}).save(store, overwrite=True)
    assert as_dict(fl.read(store)) == {"x": [0, 1]}


def test_an_edited_manifest(store):
    path = store / "manifest.json"
    described = json.loads(path.read_text())
    described["shared_offsets"] = [["ids", "points"]]
    path.write_text(json.dumps(described))
    with pytest.raises(fl.StoreError, match="changed after it was written"):
        fl.read(store)


def test_a_newer_version_is_named(store):
    (store / "manifest.json").write_text('{"version": 3}')
    with pytest.raises(fl.StoreError, match=r"version 3, which is newer.*Upgrade"):
        fl.read(store)


def test_a_loader_reports_a_wild_offset_as_damage(tmp_path):
    ids = fl.Ragged.from_lengths(np.zeros(77, np.int8), [70, 7])
    fl.Dataset.from_arrays({"ids": ids}).save(tmp_path / "store")
    [shard] = (tmp_path / "store").glob("part-*")
    wild = np.array([0, 900, 77]).tobytes()
    shard.write_bytes(shard.read_bytes().replace(ids.offsets.tobytes(), wild))
    with pytest.raises(fl.StoreError, match="offsets lie outside"):
        list(fl.Loader(fl.read(tmp_path / "store"), 1))
