import io
import threading
import zipfile
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from lowlight_cli.datasets import known, open_dataset
from lowlight_cli.errors import DatasetError


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests += 1
        self.send_response(self.server.status)
        self.send_header("Content-Length", len(self.server.body) + self.server.withheld)
        self.end_headers()
        self.wfile.write(self.server.body)

    def log_message(self, *_):
        pass


def zipped(files):
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as contents:
        for name, data in files.items():
            contents.writestr(name, data)
    return archive.getvalue()


@pytest.fixture
def server(tree, monkeypatch):
    """A loopback server that holds a miniature LOL, which the name LOL now stands for."""
    names = [f"lol_dataset/{s}/{r}/1.png" for s in ("our485", "eval15") for r in ("low", "high")]
    root = tree(*names)
    server = HTTPServer(("127.0.0.1", 0), Handler)
    server.files = {name: (root / name).read_bytes() for name in names}
    server.body, server.status, server.withheld, server.requests = zipped(server.files), 200, 0, 0
    miniature = replace(
        known.known_set("LOL"),
        url=f"http://127.0.0.1:{server.server_port}/lol.zip",
        originals={
            split: known.pixel_digest(open_dataset(str(root), split=split).pairs)
            for split in ("train", "test")
        },
    )
    monkeypatch.setattr(known, "KNOWN_SETS", [miniature])
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    yield server
    server.shutdown()
    server.server_close()


@pytest.fixture
def assert_refused(private_cache):
    def check(cause):
        with pytest.raises(DatasetError, match=rf"{cause}.*get it from https.*--root DIR"):
            open_dataset("LOL", split="test")
        assert list(private_cache.rglob("*")) == [private_cache / "datasets"]

    return check


def test_the_set_is_downloaded_once_with_progress(server):
    seen = []
    test = open_dataset("LOL", split="test", progress=lambda *step: seen.append(step))
    train = open_dataset("lol", split="train")
    assert (test.split, train.split, server.requests) == ("eval15", "our485", 1)
    assert test.pairs[0].low.read_bytes() == server.files["lol_dataset/eval15/low/1.png"]
    assert seen[-1] == (len(server.body), len(server.body))


def test_eval_announces_the_download_on_stderr(server, lowlight, tree):
    outputs = tree("results/1.png") / "results"
    run = lowlight("eval", "--dataset", "LOL", "--outputs", outputs)
    assert run.code == 0
    assert "Downloading LOL" in run.err
    assert "match LOL's originals" in run.out


def test_a_broken_transfer_leaves_nothing_and_can_be_retried(server, assert_refused):
    whole = server.body
    server.body, server.withheld = whole[:100], len(whole) - 100
    assert_refused("broke off after 100 of")
    server.body, server.withheld = whole, 0
    assert len(open_dataset("LOL", split="test").pairs) == 1


@pytest.mark.parametrize("name", ["../../escaped.png", "a/../../b", "..\\b", "C:/b", "{}/b"])
def test_an_archive_with_unsafe_paths_is_refused(server, assert_refused, private_cache, name):
    server.body = zipped({**server.files, name.format(private_cache): b"x"})
    assert_refused("unsafe path")


@pytest.mark.parametrize("split", ["our485", "eval15"])
def test_pictures_that_are_not_the_originals_are_refused(server, assert_refused, split):
    other = server.files[f"lol_dataset/{split}/high/1.png"]
    server.body = zipped({**server.files, f"lol_dataset/{split}/low/1.png": other})
    assert_refused(f"{split} are not the known originals")


@pytest.mark.parametrize(("status", "cause"), [(200, "not a zip file"), (404, "Not Found")])
def test_a_web_page_in_place_of_the_archive_is_refused(server, assert_refused, status, cause):
    server.status, server.body = status, b"<html>Sign in to this network</html>"
    assert_refused(cause)


def test_offline_one_message_says_where_to_get_the_set(server, assert_refused):
    server.shutdown()
    server.server_close()
    assert_refused("could not download LOL")
