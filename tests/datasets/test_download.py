import hashlib
import io
import threading
import zipfile
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from huggingface_hub import constants

from lowlight_cli.datasets import known, open_dataset
from lowlight_cli.errors import DatasetError


class Handler(BaseHTTPRequestHandler):
    """A mirror of Hugging Face. It breaks off one transfer if the server has bytes `withheld`."""

    def do_HEAD(self, start=0):
        self.send_response(206 if start else self.server.status)
        self.send_header("X-Repo-Commit", "0" * 40)
        self.send_header("ETag", hashlib.sha256(self.server.body).hexdigest())
        self.send_header("Content-Length", len(self.server.body) - start)
        self.end_headers()

    def do_GET(self):
        self.server.requests += 1
        start = int(self.headers.get("Range", "bytes=0-")[6:-1])
        self.do_HEAD(start)
        self.wfile.write(self.server.body[start : len(self.server.body) - self.server.withheld])
        self.server.withheld = 0

    def log_message(self, *_):
        pass


def zipped(files):
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as contents:
        for name, data in files.items():
            contents.writestr(name, data)
    return archive.getvalue()


@pytest.fixture
def server(tree, monkeypatch, tmp_path_factory):
    """A loopback server that holds a miniature LOL, which the name LOL now stands for."""
    names = [f"lol_dataset/{s}/{r}/1.png" for s in ("our485", "eval15") for r in ("low", "high")]
    root = tree(*names)
    server = HTTPServer(("127.0.0.1", 0), Handler)
    server.files = {name: (root / name).read_bytes() for name in names}
    server.body, server.status, server.withheld, server.requests = zipped(server.files), 200, 0, 0
    miniature = replace(
        known.known_set("LOL"),
        archive=("someone/lol", "lol.zip"),
        originals={
            split: known.pixel_digest(open_dataset(str(root), split=split).pairs)
            for split in ("train", "test")
        },
    )
    monkeypatch.setattr(known, "KNOWN_SETS", [miniature])
    endpoint = f"http://127.0.0.1:{server.server_port}"
    template = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, endpoint)
    monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
    monkeypatch.setattr(constants, "ENDPOINT", endpoint)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path_factory.mktemp("hub")))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_TELEMETRY", True)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    yield server
    server.shutdown()
    server.server_close()


@pytest.fixture
def assert_refused(empty_cache):
    def check(cause):
        with pytest.raises(DatasetError, match=rf"{cause}.*get it from https.*--root DIR"):
            open_dataset("LOL", split="test")
        assert list(empty_cache.rglob("*")) == [empty_cache / "datasets"]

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


def test_a_broken_transfer_is_taken_up_again(server):
    server.withheld = 100
    assert len(open_dataset("LOL", split="test").pairs) == 1
    assert server.requests == 2


@pytest.mark.parametrize("name", ["../../escaped.png", "a/../../b", "..\\b", "C:/b", "{}/b"])
def test_an_archive_with_unsafe_paths_is_refused(server, assert_refused, empty_cache, name):
    server.body = zipped({**server.files, name.format(empty_cache): b"x"})
    assert_refused("unsafe path")


@pytest.mark.parametrize("split", ["our485", "eval15"])
def test_pictures_that_are_not_the_originals_are_refused(server, assert_refused, split):
    other = server.files[f"lol_dataset/{split}/high/1.png"]
    server.body = zipped({**server.files, f"lol_dataset/{split}/low/1.png": other})
    assert_refused(f"{split} are not the known originals")


@pytest.mark.parametrize(("status", "cause"), [(200, "not a zip file"), (404, "cannot find")])
def test_a_web_page_in_place_of_the_archive_is_refused(server, assert_refused, status, cause):
    server.status, server.body = status, b"<html>Sign in to this network</html>"
    assert_refused(cause)


def test_offline_mode_asks_no_server_and_says_where_to_get_the_set(
    server, assert_refused, monkeypatch
):
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    assert_refused("could not download LOL")
    assert server.requests == 0
