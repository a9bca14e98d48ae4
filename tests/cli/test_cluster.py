"""`enhance --cluster`. Ray runs only in namespaces whose one network is the loopback."""

import importlib.util
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pytest

from lowlight_cli.batch.record import RECORD_NAME

ADDRESS, FRAMES = "127.0.0.1:6399", 240
RAY = Path(sys.executable).with_name("ray")
QUICK_TO_NOTICE = {"initial_delay_ms": 0, "period_ms": 500, "failure_threshold": 3}


class Sandbox:
    """A network, mounts and processes of its own. Ending it ends all that was started in it."""

    def __init__(self, scratch):
        apart = ["--map-root-user", "--net", "--pid", "--kill-child", "--mount-proc"]
        first = ["sh", "-c", "ip link set lo up && echo ready && exec sleep infinity"]
        self._first = subprocess.Popen(["unshare", *apart, *first], stdout=subprocess.PIPE)
        if not self._first.stdout.readline():
            pytest.skip("namespaces are not allowed here")
        pid = self._first.pid
        (self._inner,) = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
        self._environment = os.environ | {
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_AUTH_TOKEN": os.urandom(16).hex(),
            "RAY_TMPDIR": scratch,
            "LOWLIGHT_CACHE_DIR": scratch,
            **{f"RAY_health_check_{key}": str(it) for key, it in QUICK_TO_NOTICE.items()},
        }

    def start(self, *command, **settings):
        inside = ["nsenter", "-t", self._inner, "-U", "-n", "-p", "-m", "--preserve-credentials"]
        settings = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | settings
        line = [*inside, f"--wd={Path.cwd()}", *map(str, command)]
        return subprocess.Popen(line, env=self._environment, text=True, **settings)

    def output(self, *command):
        return self.start(*command).communicate(timeout=60)[0]

    def enhance(self, *arguments):
        return self.start(sys.executable, "-m", "lowlight_cli", "enhance", "--json", *arguments)

    def add_node(self, *arguments, hiding=None):
        start = [RAY, "start", "--num-cpus=1", "--object-store-memory=100000000", *arguments]
        hide = f"mount -t tmpfs none '{hiding}' && " if hiding else ""
        line = "unshare", "--mount", "sh", "-c", hide + 'cd / && exec "$@"', "sh", *start
        assert self.start(*line, stdout=subprocess.DEVNULL, stderr=None).wait(90) == 0

    def end(self):
        self._first.kill()
        self._first.wait()


@pytest.fixture
def sandbox():
    tools = all(map(shutil.which, ("unshare", "nsenter", "ip", "ss", "pkill")))
    if not (tools and importlib.util.find_spec("ray")):
        pytest.skip("it needs Ray, and Linux's tools for namespaces")
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:  # short, for sockets
        yield (box := Sandbox(scratch))
        box.end()


@pytest.fixture
def card(studio, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    studio.save(
        Path("card"), [studio.dark(n) if n % 8 else studio.bright(n) for n in range(FRAMES)]
    )
    Path("card/17.png").write_text("no picture")
    return "card"


def told(text):
    return [json.loads(line) | {"seconds": 0} for line in text.splitlines()]


def contents(folder):
    files = {path.name: path.read_bytes() for path in Path(folder).iterdir()}
    return files | {RECORD_NAME: sorted(files[RECORD_NAME].splitlines())}


def wait_for_results(run, folder):
    while not list(Path(folder).glob("[!.]*")):
        assert run.poll() is None, run.communicate()
        time.sleep(0.01)


def test_a_node_that_dies_loses_nothing_and_one_that_is_blind_is_refused(sandbox, card, lowlight):
    Path("private").mkdir()
    assert lowlight("scenes", "export", "lol", "private/weights").code == 0
    given = card, "-o", "out", "--weights", "private/weights"
    local = lowlight("enhance", "--json", *given)
    Path("out").rename("local")

    private = Path("private").absolute()
    sandbox.add_node("--head", "--port=6399", "--include-dashboard=false", hiding=private)
    sandbox.add_node(f"--address={ADDRESS}", hiding=private)
    run = sandbox.enhance(*given, "--cluster", ADDRESS)
    wait_for_results(run, "out")
    sandbox.output("pkill", "-9", "--newest", "raylet")
    assert len(list(Path("out").glob("[!.]*"))) < FRAMES - 1
    out, err = run.communicate(timeout=120)
    assert (run.returncode, told(out)) == (local.code, told(local.out)), err
    assert contents("out") == contents("local")
    assert "239 skipped" in lowlight("enhance", *given).err

    run = sandbox.enhance(card, "-o", "private/out", "--cluster", ADDRESS)
    out, err = run.communicate(timeout=60)
    assert (run.returncode, out) == (1, "") and f"cannot write to {private}/out" in err
    assert not list(Path("private/out").iterdir())


def test_a_local_cluster_keeps_to_the_loopback_and_resumes_a_local_run(sandbox, card, lowlight):
    lowlight("enhance", "card/99.png", "-o", "begun")
    Path("begun").rename("out")
    run = sandbox.enhance(
        card, "-o", "out", "--cluster", "local", "--jobs", "1", "--skip-unchanged"
    )
    first = run.stdout.readline()
    listening = [line.split()[4] for line in sandbox.output("ss", "-Hltun").splitlines()]
    processes = sandbox.output("ps", "-eww", "-o", "args")
    lines = told(first + run.stdout.read())
    assert listening and all("127.0.0.1" in it or "[::1]" in it for it in listening), listening
    assert "raylet" in processes and "dashboard.py" not in processes
    assert [line["input"] for line in lines if line["status"] == "skipped"] == ["card/99.png"]
    assert sum(line["output"] is None for line in lines) == FRAMES // 8
    assert run.wait(60) == 1


def test_a_file_that_kills_every_worker_fails_alone(sandbox, card):
    script = """
import os
from lowlight_cli.batch import connection
connection.prepare("local")
from lowlight_cli.batch import cluster, node
from lowlight_cli.cli import main
def work(config, jobs):
    from lowlight_cli.batch.node import work
    return os._exit(1) if any(job.source.name == "1.png" for job in jobs) else work(config, jobs)
node.work, cluster.RETRIES = work, 0
main()
"""
    photos = [f"{card}/{number}.png" for number in range(8)]
    given = "enhance", *photos, "-o", "out", "--json", "--cluster", "local", "--jobs", "1"
    out, err = sandbox.start(sys.executable, "-c", script, *given).communicate(timeout=90)
    assert [line["status"] for line in told(out)] == ["ok", "failed", *["ok"] * 6], err
    assert "each worker that took it died" in err and len(contents("out")) == 8


def test_an_address_where_nothing_listens_is_one_line(sandbox, card):
    run = sandbox.enhance(card, "--cluster", ADDRESS)
    out, err = run.communicate(timeout=60)
    assert (run.returncode, out) == (1, "") and err.startswith("error: cannot join the Ray cluster")
    assert not Path(card, "enhanced").exists()


def test_without_the_extra_the_message_gives_the_command(lowlight, card, monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", None)
    assert "pip install ray" in lowlight("enhance", card, "--cluster", "local").err
