"""Real worker processes and a real local Ray. Blank walls stand in wherever only the plumbing matters."""

import json
import os
import signal
import socket
import subprocess
import sys
import time
from ipaddress import ip_address
from types import SimpleNamespace

import psutil
import pytest
from PIL import Image

import bodyveil
from bodyveil.errors import UsageError
from bodyveil.protection.workers import choose

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="uses signals and XDG folders")

# Runs in every Python process that a test starts. It logs, refuses what would leave this machine, and makes
# the process that opens a photo of a certain name die or stall. A JPEG can be made to wait for that.
WATCHER = """
import os, sys, time
folder = os.path.dirname(__file__)

def log(line):
    with open(os.path.join(folder, "log"), "a") as file:
        print(os.getpid(), line, file=file)

def watch(event, arguments):
    if event == "socket.__new__":
        log("socket")
    elif event in ("socket.connect", "socket.sendto", "socket.getaddrinfo"):
        target = arguments[0] if event == "socket.getaddrinfo" else arguments[1]
        if not any(own in str(target) for own in ("127.0.0.1", "::1", "localhost", "/", "None")):
            log("outside")
            raise OSError("refused by the test")
    elif event == "import" and arguments[0] == "torch":
        log("torch")
    elif event == "open" and str(arguments[0]).endswith(".jpg") and "AFTER_OPENING" in os.environ:
        for _ in range(600):
            if os.path.exists(os.path.join(folder, os.environ["AFTER_OPENING"] + ".seen")):
                break
            time.sleep(0.05)
    elif event == "open" and str(arguments[0]).endswith((".png", ".tflite", "decoy-key.json")):
        name = os.path.basename(arguments[0])
        log(name)
        marker = os.path.join(folder, name + ".seen")
        if "crash" in name or ("once" in name and not os.path.exists(marker)):
            open(marker, "w").close()
            os.kill(os.getpid(), 9) if "stall" not in name else time.sleep(600)

sys.addaudithook(watch)
"""


@pytest.fixture
def place(tmp_path, monkeypatch):
    (tmp_path / "watcher").mkdir()
    (tmp_path / "watcher/sitecustomize.py").write_text(WATCHER)
    (tmp_path / "in").mkdir()
    log = tmp_path / "watcher/log"
    log.touch()
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "watcher"), prepend=os.pathsep)
    monkeypatch.chdir(tmp_path)

    def walls(*names):
        for name in names:
            Image.new("RGB", (64, 64), "wheat").save(tmp_path / "in" / name)

    def pids(event):
        """A process once for each time that it did this."""
        return [int(line.split()[0]) for line in log.read_text().splitlines() if line.endswith(f" {event}")]

    return SimpleNamespace(walls=walls, pids=pids, forget=lambda: log.write_text(""))


def start(*arguments):
    command = [sys.executable, "-m", "bodyveil", "protect", "in", "-o", "out", "--json", *arguments]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def statuses(lines):
    return [(one["source"].removeprefix("in/"), one["status"]) for one in map(json.loads, lines)]


def assert_ended(processes):
    def running(process):
        try:
            return process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    for _ in range(300):
        if not (processes := list(filter(running, psutil.wait_procs(processes, timeout=0.2)[1]))):
            return
    for process in processes:
        process.kill()
    pytest.fail(f"left running: {processes}")


def test_an_unguarded_script_gets_results_in_order_and_a_crash_costs_one_photo(
    place, tmp_path, astronaut, monkeypatch
):
    monkeypatch.setenv("AFTER_OPENING", "b crash.png")  # or one worker can do all before the other starts
    place.walls("b crash.png", "c.png", "d.png")
    Image.fromarray(astronaut[::2, ::2]).save(tmp_path / "in/a.jpg")  # slow, so the walls end first
    (tmp_path / "script.py").write_text(
        "import json, bodyveil\n"
        "for one in bodyveil.protect_files('in', 'out', strength='light', workers=2, previews='seen'):\n"
        "    print(json.dumps(one.to_json()))\n"
    )
    done = subprocess.run([sys.executable, "script.py"], capture_output=True, text=True, check=True)
    assert statuses(done.stdout.splitlines()) == [
        ("a.jpg", "protected"),
        ("b crash.png", "error"),
        ("c.png", "no_person"),
        ("d.png", "no_person"),
    ]
    assert "its worker died (Killed)" in done.stdout
    assert [path.name for path in (tmp_path / "seen").iterdir()] == ["a.jpg.preview.png"]
    assert len(set(place.pids("pose_detection.tflite"))) >= 2
    assert place.pids("socket") == []


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGINT])
def test_workers_end_with_their_parent_and_the_same_command_goes_on(place, tmp_path, ending):
    place.walls("a.png", "b stall once.png")
    with start("--workers=1", "--report=report.csv") as process:
        process.stdout.readline()
        while not (tmp_path / "watcher/b stall once.png.seen").exists():
            time.sleep(0.05)
        workers = psutil.Process(process.pid).children()
        process.send_signal(ending)
        assert len(workers) == 1
        assert_ended(workers)
        said = process.stderr.read()
    assert process.pid not in place.pids("torch")
    assert "Traceback" not in said
    if ending == signal.SIGINT:
        assert "Stopped after 1 of 2 photos: 1 no person. The same command goes on" in said
        return
    (tmp_path / "out/.0123456789abcdef.part").touch()
    (tmp_path / "out/.mine.part").touch()
    for resumed in ([True, False], [True, True]):
        place.forget()
        lines = start("--workers=1", "--report=report.csv").communicate()[0].splitlines()
        assert [json.loads(line)["resumed"] for line in lines] == resumed
    assert place.pids("torch") == []
    assert [path.name for path in tmp_path.rglob("*.part")] == [".mine.part"]


def test_an_unknown_model_ends_the_batch_before_any_result(place):
    place.walls("a.png", "b.png")
    process = start("--against=nothing", "--workers=1")
    printed, said = process.communicate()
    assert (process.returncode, printed, len(said.splitlines())) == (2, "", 1)
    assert "Unknown model 'nothing'" in said


def test_workers_fit_a_containers_limits(tmp_path, monkeypatch):
    monkeypatch.setattr(choose, "_CGROUP", tmp_path)
    monkeypatch.setattr(os, "sched_getaffinity", lambda pid: range(64))
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=20 * choose.WORKER_BYTES))
    for name, text, workers in [
        ("cpu.max", "max 100000", 20),
        ("cpu.max", "750000 100000", 8),
        ("memory.max", str(3 * choose.WORKER_BYTES), 3),
        ("memory.max", "1000", 1),
    ]:
        (tmp_path / name).write_text(text)
        assert choose.room_for_workers() == workers


def test_ray_without_its_extra_says_how_to_get_it(place, monkeypatch):
    place.walls("a.png")
    monkeypatch.setitem(sys.modules, "ray", None)
    with pytest.raises(UsageError, match=r"pip install '\.\[ray\]'"):
        bodyveil.protect_files("in", "out", ray=True)


def test_a_ray_address_where_nothing_listens_is_one_line(place):
    place.walls("a.png")
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        said = start("--ray", f"127.0.0.1:{reserved.getsockname()[1]}").communicate()[1]
    assert said.startswith("bodyveil: No Ray cluster answers")
    assert len(said.splitlines()) == 1


def test_a_local_ray_retries_a_killed_worker_and_stays_on_loopback(place, tmp_path, astronaut):
    place.walls("a.png", "b once.png", "c.png")
    Image.fromarray(astronaut[::2, ::2]).save(tmp_path / "in/d.png")
    with start("--ray", "--workers=1", "--strength=light") as process:
        lines = [process.stdout.readline()]
        cluster = psutil.Process(process.pid).children(recursive=True)
        listening = [
            ip_address(connection.laddr.ip.removeprefix("::ffff:"))
            for connection in psutil.net_connections()
            if connection.pid in {process.pid, *(one.pid for one in cluster)}
            and connection.status == "LISTEN"
        ]
        lines += process.stdout
    assert [status for _, status in statuses(lines)] == [*["no_person"] * 3, "protected"]
    assert Image.open(tmp_path / "out/d.png").size == (256, 256)
    assert len(set(place.pids("b once.png"))) == len(set(place.pids("torch"))) == 2
    loads = place.pids("pose_detection.tflite")
    assert len({loads.count(pid) for pid in loads}) == 1, "one photo and three need the same loads"
    assert listening
    assert all(address.is_loopback for address in listening)
    assert place.pids("outside") == []
    assert_ended(cluster)


def test_a_running_cluster_gets_the_drivers_decoy_and_outlives_a_hopeless_photo(place, tmp_path, monkeypatch):
    place.walls("a crash.png", "b.png")
    head = (
        "from bodyveil.protection.workers.ray_start import connected\n"
        "with connected('local', 1):\n"
        "    import ray; print(ray.get_runtime_context().gcs_address, flush=True); input()"
    )
    monkeypatch.setenv("RAY_AUTH_MODE", "token")
    monkeypatch.setenv("RAY_AUTH_TOKEN", os.urandom(16).hex())
    elsewhere = {**os.environ, "XDG_CONFIG_HOME": str(tmp_path / "node")}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", head], env=elsewhere, **pipes) as cluster:
        driver = start("--ray", cluster.stdout.readline().strip(), "--mode=decoy")
        printed, said = driver.communicate()
        cluster.communicate("\n")
    assert statuses(printed.splitlines()) == [("a crash.png", "error"), ("b.png", "no_person")], said
    assert len(place.pids("a crash.png")) == 3
    assert set(place.pids("decoy-key.json")) == {driver.pid}
    assert not (tmp_path / "node").exists()
    assert place.pids("outside") == []
