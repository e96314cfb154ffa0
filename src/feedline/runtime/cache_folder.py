"""Where downloads, cached stores and copies of remote shards are kept."""

import os
from pathlib import Path


def cache_folder() -> Path:
    import platformdirs

    chosen = os.environ.get("FEEDLINE_CACHE") or platformdirs.user_cache_dir("feedline")
    return Path(chosen).expanduser()
