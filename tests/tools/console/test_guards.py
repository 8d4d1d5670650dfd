"""Who gets what from a console. Every request goes to the one that these tests start."""

import http.client
import json
import re
import shutil
import socket
import subprocess
import sys
import urllib.parse
import zipfile

import psutil
import pytest
import simple_websocket

import rt_sim
from benchmarks.operating import Operated, Refused
from rt_sim.runtime.checkpoints.file import Checkpoint
from tests.training.school import write_lesson
from tools.cli.main import execute
from tools.console.roles import ACTIONS, ROLES

HIDDEN = {"secret_fault": {"at": 1, "device": "sat.wheel", "fault": "off"}}


@pytest.fixture(scope="module")
def console(tmp_path_factory):
    folder = tmp_path_factory.mktemp("console")
    lesson = write_lesson(folder, camera=True, delay=2, faults=HIDDEN, solution="secret")
    with Operated(lesson, "--set", "lesson.speed=64", "--out", folder / "run") as started:
        started.act("instructor", "step", frames=250)
        started.wait_for(lambda state: state["time"] == 5)
        yield started


def ask(console, path, method="GET", body=None, **headers):
    connection = http.client.HTTPConnection(urllib.parse.urlsplit(console.links["trainee"]).netloc)
    connection.request(method, path, body, headers)
    with connection.getresponse() as answer:
        return answer.status, answer.read(), answer.headers


def root(console, role):
    return urllib.parse.urlsplit(console.links[role]).path


def refusal(console, role, path, body=None):
    with pytest.raises(Refused) as refused:
        console.fetch(role, path, body)
    return refused.value.args


def test_it_listens_on_loopback_alone_with_a_long_token_for_each_role(console):
    family = [parent := psutil.Process(console.process.pid), *parent.children(recursive=True)]
    heard = [c for process in family for c in process.net_connections() if c.status == "LISTEN"]
    assert {connection.laddr.ip for connection in heard} == {"127.0.0.1"}
    tokens = {root(console, role).strip("/") for role in ROLES}
    assert len(tokens) == 3 and min(map(len, tokens)) >= 24
    assert not any(token in " ".join(p.cmdline()) for token in tokens for p in family)


def test_every_page_file_and_image_needs_a_token_our_host_and_our_origin(console):
    ours = root(console, "engineer")
    status, page, headers = ask(console, ours)
    assert status == 200 and "default-src 'self'" in headers["content-security-policy"]
    files = set(re.findall(rf'"{ours}([^"]+\.(?:js|css))"', page.decode()))
    assert len(files) > 5
    for path in ("", "debrief", "stage", "shape", "api/state", "picture/sat.camera/0", *files):
        assert ask(console, ours + path)[0] == 200, path
        for wrong in ("/", ours[:-2] + "/", ours[:-1] + "x/", "/" + "%C3%A9" * 12 + "/"):
            assert ask(console, wrong + path)[0] == 403
        assert ask(console, ours + path, Host="console.test")[0] == 403
        assert ask(console, ours + path, Origin="http://localhost:1")[0] == 403
        assert ask(console, ours + path, Origin="null")[0] == 403
    assert ask(console, "/api/run", "POST")[0] == 403
    assert ask(console, ours[:-1], Host="localhost:9000")[0] == 200  # As through a tunnel.


@pytest.mark.parametrize("role", ROLES)
def test_no_role_has_anothers_actions(console, role):
    for action in {action for actions in ACTIONS.values() for action in actions} | {"_answer"}:
        if action not in ACTIONS[role]:
            assert refusal(console, role, f"api/{action}", {})[0] == 403
    assert console.state()["mode"] == "frozen"


def test_a_trainee_is_given_no_truth_no_fault_and_nothing_early(console):
    for path in ("debrief", "stage", "shape", "api/result"):
        assert refusal(console, "trainee", path)[0] == 403
    for panel in ("scene", "events", "health", "objectives", "estimates", "faults", "checkpoints"):
        assert refusal(console, "trainee", "view", {"wants": [{"panel": panel}]})[0] == 403
        console.fetch("instructor", "view", {"wants": [{"panel": panel}]})
    for name in ("truth.sat.mass", "devices.sat.wheel.speed", "images.sat.camera.index.late"):
        body = {"wants": [{"panel": "chart", "name": name}]}
        assert refusal(console, "trainee", "view", body)[0] == 400
        assert console.fetch("instructor", "view", body)["panels"][0]["parts"][0]
    assert console.fetch("trainee", "picture/sat.camera/2")[:4] == b"\x89PNG"
    assert refusal(console, "trainee", "picture/sat.camera/3")[0] == 400

    wants = [{"panel": panel} for panel in ("telemetry", "alarms", "history", "messages")]
    wants.append({"panel": "chart", "name": "telemetry.tank.clock", "bin": 0.01})
    answer = console.fetch("trainee", "view", {"t": 1e9, "wants": wants})
    assert answer["panels"][-1]["parts"][0][-1] == [3, 3]
    assert "secret" not in json.dumps([answer, console.state()]) + str(console.fetch("trainee", ""))


def test_a_socket_needs_a_token_and_speaks_only_for_a_page_of_its_role(console):
    def page_of(role):
        page = console.fetch(role, "").decode()
        elements = json.loads(re.search("String.raw`(.*?)`", page)[1]).items()
        runs = [(id, e) for id, e in elements if e.get("props", {}).get("label") == "▶ Run"]
        listeners = [(id, element["events"][0]["listener_id"]) for id, element in runs]
        return re.search(r"""['"]client_id['"]: ['"](.*?)['"]""", page)[1], listeners

    def connect(link, page, **headers):
        query = f"EIO=4&transport=websocket&client_id={page}&implicit_handshake=true"
        query += f"&tab_id={page}&document_id={page}&next_message_id=0"
        address = f"{link.replace('http', 'ws', 1)}_nicegui_ws/socket.io/?{query}"
        client = simple_websocket.Client.connect(address, headers=headers)
        client.send("40")
        while (answer := client.receive(30))[0] == "0":
            pass
        return client, answer[:2] == "40"

    (theirs, [(button, listener)]), (own, none) = page_of("instructor"), page_of("trainee")
    assert none == []
    site = console.links["trainee"].rsplit("/", 2)[0]
    for link, headers in ((f"{site}/", {}), (console.links["trainee"], {"Origin": "null"})):
        with pytest.raises(simple_websocket.ConnectionError):
            connect(link, own, **headers)
    intruder, is_admitted = connect(console.links["trainee"], theirs)
    assert not is_admitted

    click = {"id": int(button), "client_id": theirs, "listener_id": listener, "args": []}
    instructor, trainee = (
        connect(console.links["instructor"], theirs)[0],
        connect(console.links["trainee"], own)[0],
    )
    trainee.send("421" + json.dumps(["event", click]))
    assert trainee.receive(30) == "431[false]" and console.state()["mode"] == "frozen"
    instructor.send("42" + json.dumps(["event", click]))
    console.wait_for(lambda state: state["mode"] == "over")
    for client in (intruder, instructor, trainee):
        client.close()
    console.act("instructor", "rewind", checkpoint="checkpoints/start.ckpt")
    console.act("instructor", "step", frames=250)
    console.wait_for(lambda state: state["time"] == 5)


@pytest.mark.parametrize(
    ("role", "path", "body", "words"),
    [
        ("instructor", "api/speed", {"speed": 1e6}, "speed: must be at most 64"),
        ("instructor", "api/step", {"frames": "many"}, "frames"),
        ("instructor", "api/run", {"now": True}, "unknown key"),
        ("instructor", "api/checkpoint", {"name": "../up"}, "cannot be a name"),
        ("instructor", "api/checkpoint", {"name": "twice"}, "this name already"),
        ("instructor", "api/rewind", {"checkpoint": "../lesson.toml"}, "has no checkpoint"),
        ("instructor", "api/inject", {"device": "sat.whel", "fault": "off"}, "sat.wheel"),
        ("instructor", "api/inject", {"link": "spare", "fault": "cut"}, "spare"),
        ("instructor", "api/inject", {"checkpoint": True}, "fault"),
        ("instructor", "api/clear", {"name": "none"}, "secret_fault"),
        ("instructor", "api/say", {"text": " "}, "from 1 to"),
        ("instructor", "api/say", {"text": "x" * 70_000}, "at most"),
        ("trainee", "api/command", {"name": "dump"}, "must be confirmed"),
        ("trainee", "api/command", {"name": "fill", "arguments": {"level": 9}}, "level"),
        ("trainee", "api/command", {"name": "fill", "arguments": {"level": {}}}, "level"),
        ("trainee", "api/stick", {"turn": [0, 0, 2]}, "at most 1"),
        ("trainee", "api/acknowledge", {"alarm": 5}, "no alarm 5"),
        ("trainee", "view", {"wants": [{"panel": "chart", "bin": 0}]}, "at least"),
        ("trainee", "view", {"t": "soon"}, "t"),
    ],
)
def test_bad_input_is_refused_with_its_reason(console, role, path, body, words):
    if body == {"name": "twice"}:
        console.fetch(role, path, body)
    before = console.state()
    status, text = refusal(console, role, path, body)
    assert status == 400 and words in json.loads(text)["error"]
    assert console.state() == before


def test_every_fault_that_the_form_offers_can_be_injected_and_cleared(console):
    from rt_sim.training.archive import Archive

    with Archive(console.folder) as archive:
        catalogue = archive.catalogue
    typed = {"value": 0.01, "probability": 0.5, "delay": "10 ms", "bit_error_rate": 1e-4}
    for key, places in (("device", catalogue.device_faults), ("link", catalogue.link_faults)):
        for place, kind, keys in [(p, *each) for p in places for each in places[p].items()]:
            given = {name: typed.get(name, hint[0]) for name, hint in keys.items()}
            name = console.act("instructor", "inject", **{key: place}, fault=kind, **given)
            console.act("instructor", "clear", name=name)
    rows = console.fetch("instructor", "view", {"wants": [{"panel": "faults"}]})["panels"][0][
        "rows"
    ]
    assert [row["hint"] for row in rows if row["button"]] == ["secret_fault"] and len(rows) > 10


def test_a_damaged_or_foreign_checkpoint_is_refused_and_the_exercise_goes_on(console):
    folder = console.folder / "checkpoints"
    sound = (folder / "start.ckpt").read_bytes()
    (folder / "cut.ckpt").write_bytes(sound[: len(sound) // 2])
    with zipfile.ZipFile(folder / "zip.ckpt", "w") as archive:
        archive.writestr("notes.txt", "hello")
    rt_sim.load("wheel_turn").save(folder / "other.ckpt")
    checkpoint = Checkpoint.read(folder / "start.ckpt")
    checkpoint.software["main"] = b"not its state"
    checkpoint.write(folder / "software.ckpt")
    checkpoint.document["parts"]["exercise"]["name"] = "another"
    checkpoint.write(folder / "lesson.ckpt")
    console.act("instructor", "speed", speed=1)
    console.act("instructor", "run")
    reasons = {"cut": "damaged", "zip": "not a neohil", "other": "wheel_turn", "lesson": "another"}
    for name, reason in (reasons | {"software": "did not take back"}).items():
        before = console.state()["time"]
        body = {"checkpoint": f"checkpoints/{name}.ckpt"}
        assert reason in refusal(console, "instructor", "api/rewind", body)[1]
        assert console.state()["time"] >= before
        console.wait_for(lambda state, t=before: state["mode"] == "running" and state["time"] > t)
    console.act("instructor", "freeze")


def test_an_exercise_goes_on_from_its_checkpoint_and_plays_back_for_each_role(console, tmp_path):
    console.act("instructor", "freeze")
    console.act("trainee", "command", name="fill", arguments={"level": 3})
    console.act("instructor", "speed", speed=64)
    console.act("instructor", "step", frames=250)
    then = console.wait_for(lambda state: state["mode"] == "frozen")
    console.act("instructor", "checkpoint", name="alarmed")
    shutil.copy(next(console.folder.rglob("alarmed.ckpt")), saved := tmp_path / "alarmed.ckpt")
    with Operated("--from", saved, "--out", tmp_path / "on", "--running", "--exit-at-end") as going:
        assert going.process.wait(120) == 0
    with Operated(tmp_path / "on") as playback:
        state = playback.state()
        assert (state["mode"], state["time"]) == ("recorded", 60)
        assert [alarm["name"] for alarm in state["alarms"]] == ["tank.level"] and then["alarms"]
        assert state["telemetry"]["tank"]["clock"] == 58
        assert "recording" in refusal(playback, "instructor", "api/run", {})[1]
        assert refusal(playback, "trainee", "debrief")[0] == 403


def test_what_cannot_start_says_why_and_leaves_nothing(tmp_path, capfd):
    (tmp_path / "empty").mkdir()
    with socket.create_server(("127.0.0.1", 0)) as taken:
        for words, reason in (
            (["wheel_turn", "--port", str(taken.getsockname()[1])], "choose another --host"),
            (["stuck_thrusters"], 'did you mean "stuck_thruster"'),
            ([str(tmp_path / "empty")], "give a run's folder"),
            ([str(tmp_path / "empty"), "--seed", "1"], "played as it was"),
            ([], "give a scenario"),
        ):
            assert execute(["console", *words]) == 2
            assert reason in capfd.readouterr().err


def test_the_server_starts_without_the_compiler():
    code = "import sys, tools.console.server; sys.exit('numba' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
