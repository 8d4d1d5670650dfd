import pickle
import subprocess
import sys

import pytest

from rt_sim.core.errors import InputError
from rt_sim.scenario.loading import load_scenario

LAB = """from rt_sim.core.device import Device, ForceModel
from rt_sim.core.errors import InputError
from rt_sim.core.records import Record, field
from rt_sim.core.vectors import Mat3, Quat, Vec3

class Lens(Record):
    focus: float = field("m", "Focal length", 0.05, positive=True)

class Knobs(Record):
    gain: float = field("N/m", "Pull", required=True)
    offset: Vec3 = field("m", "Offset")
    lean: Quat = field("", "Lean", (1.0, 0.0, 0.0, 0.0))
    mix: Mat3 = field("", "Mixing")
    mode: int = field("", "Mode", choices=("slow", "fast"))
    wait_ns: int = field("ns", "Wait")
    lens: Lens = field("", "Its lens")

class Flag(Record):
    lit: bool = field("", "Whether it is lit")

class Lamp(Device):
    Parameters = Knobs
    Output = Flag

    @staticmethod
    def prepare(parameters, state, site):
        if parameters.gain > 5000:
            raise InputError("is too keen", key="gain")
        assert 1 / parameters.gain

    @staticmethod
    def sample(parameters, state, output, site, world):
        output.lit = True

class Spring(ForceModel):
    Parameters = Knobs

    @staticmethod
    def apply(parameters, load, world):
        load.force = load.position * -parameters.gain
"""
SCENARIO = """sim.duration = 1
[vehicles.a]
mass = 1
inertia = [1, 1, 1]
forces.pull = { type = "lab/my_lab.py:Spring", gain = 3 }
[vehicles.a.devices.lamp]
type = "lab/my_lab.py:Lamp"
gain = "2 N/mm"
offset = "1 cm"
lean = [0, 0, 1, 0]
mix = [1, 2, 3]
mode = "fast"
wait_ns = "1.5 ms"
lens = { focus = "80 mm" }
"""
LAMP = "vehicles.a.devices.lamp"


@pytest.fixture
def load(tmp_path):
    def load(lab=LAB, overrides=None):
        (tmp_path / "lab").mkdir(exist_ok=True)
        (tmp_path / "lab/my_lab.py").write_text(lab)
        (tmp_path / "mine.toml").write_text(SCENARIO)
        return load_scenario(tmp_path / "mine.toml", overrides)

    return load


def test_a_records_fields_are_the_keys_of_its_table(load, tmp_path):
    scenario = load()
    knobs = scenario.devices["a.lamp"].parameters
    assert (knobs.gain, knobs.offset, knobs.lean) == (2000, (0.01,) * 3, (0, 0, 1, 0))
    assert (knobs.mix.y, knobs.mode, knobs.wait_ns) == ((0, 2, 0), 1, 1_500_000)
    assert knobs.lens.focus == 0.08
    pull = scenario.vehicles["a"].forces["pull"]
    assert (pull.kind.__name__, pull.parameters.lens.focus) == ("Spring", 0.05)
    (tmp_path / "lab/resolved.toml").write_text(scenario.resolved_toml())
    assert load_scenario(tmp_path / "lab/resolved.toml") == scenario


def test_an_exception_in_prepare_gets_its_file_and_line(load):
    scenario = load(overrides={f"{LAMP}.gain": 0})
    lamp = scenario.devices["a.lamp"]
    with pytest.raises(InputError) as refusal, scenario.blaming("a.lamp"):
        lamp.kind.prepare(lamp.parameters, None, None)
    assert refusal.value.key == f"{LAMP}.type"
    assert "my_lab.py, line 29: ZeroDivisionError" in refusal.value.message


def test_another_process_unpickles_it_and_imports_the_file_only_when_asked(load):
    code = (
        "import pickle, sys; scenario = pickle.load(sys.stdin.buffer);"
        "print('numba' in sys.modules, scenario.devices['a.lamp'].parameters.gain)"
    )
    printed = subprocess.check_output([sys.executable, "-c", code], input=pickle.dumps(load()))
    assert printed.split() == [b"False", b"2000.0"]


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("class Lens(Record):", "class Lens(Record)", r"my_lab.py, line 6: SyntaxError"),
        ("0.05, positive", "zero, positive", r"my_lab.py, line 7: NameError: name 'zero'"),
        ('= field("m", "Offset")', "", r"my_lab.py, line 9: TypeError: Knobs.offset needs"),
        ("class Lamp(", "class Lamps(", 'no Device subclass named "Lamp"; did you mean "Lamps"'),
        ("def sample(", "def sampel(", "needs a static method named sample or act"),
        ("def sample(", "def sample(self, ", "static method with 5 arguments"),
        ("Output = Flag", "Output = dict", "Lamp.Output must be a subclass of Record"),
        ("offset: Vec3", "position: Vec3", "cannot have a field named position"),
    ],
)
def test_a_mistake_in_a_users_file_is_named(load, old, new, words):
    with pytest.raises(InputError, match=words) as refusal:
        load(LAB.replace(old, new))
    assert refusal.value.key == f"{LAMP}.type"


@pytest.mark.parametrize(
    ("overrides", "key", "words"),
    [
        ({f"{LAMP}.gain": 6000}, f"{LAMP}.gain", "--set: .*is too keen"),
        ({f"{LAMP}.lens.focus": 0}, f"{LAMP}.lens.focus", "greater than zero"),
        ({f"{LAMP}.type": "my_lab.py"}, f"{LAMP}.type", "name the class too"),
        ({f"{LAMP}.type": "absent.py:Lamp"}, f"{LAMP}.type", "there is no file"),
        (
            {"events.e": {"at": 0, "device": "a.lamp", "fault": "noise", "value": 1}},
            "events.e.fault",
            "a.lamp has no number that could take a noise",
        ),
    ],
)
def test_what_a_users_device_cannot_take_is_refused_at_load(load, overrides, key, words):
    with pytest.raises(InputError, match=words) as refusal:
        load(overrides=overrides)
    assert refusal.value.key == key
