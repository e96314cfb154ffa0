"""Runs a page's `python` and `sh` blocks from top to bottom, in an empty folder."""

import os
import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parent.parent
BLOCK = re.compile(r"^```(python|sh)\n(.*?)^```", re.MULTILINE | re.DOTALL)
# The README speaks of the reader's own files.
YOUR_FILES = {
    "events.csv": "user,item,time,click\n"
    + "".join(f"{n % 9},{n % 5},2024-0{1 + n // 10}-15T12:00,{n % 2}\n" for n in range(70)),
    "video_games.txt": "".join(f"{row // 6} {row % 20}\n" for row in range(60)),
}


def blocks_of(page):
    return BLOCK.findall(page.read_text())


def run_blocks(blocks, folder):
    # A script of its own, since examples may start worker processes.
    script = "\n".join(
        code
        if language == "python"
        else f"__import__('subprocess').run(['bash', '-ec', {code!r}], check=True)"
        for language, code in blocks
    )
    for name, text in YOUR_FILES.items():
        (folder / name).write_text(text)
    (folder / "page.py").write_text(script)
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    done = subprocess.run(
        [sys.executable, "page.py"],
        cwd=folder,
        env=os.environ | {"PATH": path},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr[-3000:]
