import pytest
from records import libsvm_text


@pytest.fixture(autouse=True)
def small_shards(monkeypatch):
    monkeypatch.setattr("feedline.sources.blocks.BLOCK_BYTES", 500)
    monkeypatch.setattr("feedline.store.writer.SHARD_BYTES", 2000)
    monkeypatch.setattr("feedline.store.shuffle.RUN_BYTES", 3000)
    monkeypatch.setattr("os.fsync", lambda descriptor: None)  # thousands of them would take long


@pytest.fixture
def clicks(tmp_path):
    path = tmp_path / "clicks.libsvm"
    path.write_text(libsvm_text(400))
    return path
