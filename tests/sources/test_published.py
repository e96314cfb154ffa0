import io
import json
import threading
import zipfile
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

import feedline as fl
from feedline.cli import main
from feedline.sources import published

PAGE = b"<!DOCTYPE html><html><body>Too many users have viewed this file.</body></html>"


def tours(cities, rows=1):
    tour = " ".join(map(str, [*range(1, cities + 1), 1]))
    return f"{'0.5 0.25 ' * cities}output {tour} \n".encode() * rows


def zipped(members):
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return out.getvalue()


FILES = {
    "tsp20_test.txt": tours(20, 50),
    "tsp5_train.zip": zipped({"tsp5.txt": tours(5, 3), "tsp5_test.txt": tours(5, 2)}),
    "tsp10_train.zip": zipped({"a.txt": tours(10), "b.txt": tours(10)}),
    "tsp5-20_train.zip": zipped({f"5-20/tsp_all_len{n}.txt": tours(n) for n in range(20, 4, -1)}),
}


class Drive(BaseHTTPRequestHandler):
    def do_GET(self):
        name = next(n for n, id in published.DRIVE_IDS.items() if self.path == f"/{id}")
        self.server.asked.append(name)
        body, fault = FILES[name], self.server.fault
        body = {"page": PAGE, "nothing": b"", "changed": body.replace(b"output", b"outpux")}.get(
            fault, body
        )
        self.send_response(429 if fault == "refusal" else 200)
        if fault != "cut, of no stated length":
            self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body[:-30] if fault.startswith("cut") else body)

    def log_message(self, *arguments):
        pass


@pytest.fixture(autouse=True)
def drive(monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Drive) as server:
        server.asked, server.fault = [], ""
        monkeypatch.setattr(published, "_URL", f"http://127.0.0.1:{server.server_port}/{{}}")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        thread = threading.Thread(target=server.serve_forever, args=[0.01])
        thread.start()
        yield server
        server.shutdown()
        thread.join()


def test_callers_at_once_share_one_download(drive, cache_folder):
    with ThreadPoolExecutor(4) as pool:
        (path,) = set(pool.map(fl.fetch, ["tsp20_test.txt"] * 4))
    assert fl.fetch("tsp20_test.txt") == path and path.is_relative_to(cache_folder)
    assert path.read_bytes() == FILES["tsp20_test.txt"]
    assert drive.asked == ["tsp20_test.txt"]


@pytest.mark.parametrize("name", ["tsp20_test.txt", "tsp5_train.zip"])
@pytest.mark.parametrize(
    "fault", ["cut", "cut, of no stated length", "page", "refusal", "nothing", "changed"]
)
def test_a_failed_download_leaves_nothing(drive, name, fault):
    folder = published.cached_path(name).parent
    folder.mkdir()
    (folder / f".{name}.0123abcd.partial").write_bytes(b"of a killed download")
    drive.fault = fault
    with pytest.raises(ConnectionError, match=f"could not download {name}.*save the file as"):
        fl.fetch(name)
    assert [path for path in folder.iterdir() if path.suffix != ".lock"] == []
    drive.fault = ""
    assert fl.fetch(name).read_bytes() == FILES[name]


@pytest.mark.parametrize(
    ("cities", "split", "lengths"),
    [
        (5, "train", [5] * 3),
        (5, "test", [5] * 2),
        (20, "test", [20] * 50),
        (20, "train", [20]),
        ((8, 11), "train", [8, 9, 10, 11]),
    ],
)
def test_members_are_chosen_by_name(cities, split, lengths):
    path, member = published.published_tours(cities, split)
    assert fl.read(path, member=member)["tour"].lengths.tolist() == lengths


def test_what_is_not_published_is_not_guessed(drive):
    for cities, split in [(40, "train"), ((5, 20), "test"), ((5, 50), "train")]:
        with pytest.raises(ValueError, match="is published"):
            published.published_tours(cities, split)
    with pytest.raises(ValueError, match=r"tsp5_train\.zip"):
        fl.fetch("../elsewhere")
    assert drive.asked == []
    with pytest.raises(fl.FormatError, match="cannot tell"):
        published.published_tours(10, "train")


def test_the_command_lists_and_fetches(drive, capsys):
    def run(*arguments):
        with pytest.raises(SystemExit) as stop:
            main(["fetch", *arguments])
        return stop.value.code, capsys.readouterr().out

    assert run("--list")[1].count("not downloaded") == 7
    path = str(published.cached_path("tsp5_train.zip"))
    assert run("tsp5_train.zip") == (0, f"{path}\n")
    assert json.loads(run("--list", "--json")[1])[0] == {"name": "tsp5_train.zip", "path": path}
    assert run() == run("tsp6.zip") == (2, "")
    drive.fault = "page"
    assert run("tsp20_test.txt") == (1, "")
