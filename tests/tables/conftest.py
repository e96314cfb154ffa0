import pytest


@pytest.fixture(params=["whole", "threads", "wide"])
def any_size(request, monkeypatch):
    """Small logs take the ways of large ones: pieces, threads, and 64-bit row numbers."""
    if request.param != "whole":
        monkeypatch.setattr("feedline.tables.pieces.PIECE_ROWS", 37)
        monkeypatch.setattr("feedline.tables.pieces.THREAD_ROWS", 20)
        monkeypatch.setattr("feedline.tables.pieces.thread_count", lambda _: 3)
    if request.param == "wide":
        monkeypatch.setattr("feedline.tables.events.MOST_NARROW_ROWS", 10)
