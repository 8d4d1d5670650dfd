import codecs
import functools
from pathlib import Path

import pytest
import tomli_w
from hypothesis import given, settings
from hypothesis import strategies as st

from rt_sim.core.errors import InputError
from rt_sim.scenario.loading import load_bench, load_scenario, parse_settings
from rt_sim.scenario.toml_files import shipped

BASE = """# A probe at 45°, in µg
[sim]
duration = "10 min"

[central_body]
shape = "shapes/rock.obj"
shape_units = "km"
density = "1950 kg/m³"
spin_period = "12.132 h"

[vehicles.probe]
mass = "12 kg"
inertia = [0.13, 0.10, 0.05]
position = [0, 0, 400]
collider = { box = [0.1, 0.2, 0.3], friction = 0.4 }

[vehicles.probe.devices.eye]
type = "camera"
shot_noise = true
read_noise = 4

[flight_software]

[checks.range]
always = "norm(truth.probe.position)"
above = "1 m"
"""


@pytest.fixture
def write(tmp_path):
    def write(name, text):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return tmp_path / name

    return write


@pytest.fixture
def base(write):
    write("base/shapes/rock.obj", "")
    return write("base/base.toml", BASE)


def with_settings(file, *settings):
    return load_scenario(file, parse_settings(settings)[0])


def refusal(function, *arguments):
    with pytest.raises(InputError) as raised:
        function(*arguments)
    return raised.value


@pytest.mark.parametrize("name", shipped("scenarios"))
def test_a_shipped_scenario_loads_and_resolves(name, write):
    scenario = load_scenario(name)
    assert (scenario.name, bool(scenario.description)) == (name, True)
    assert load_scenario(write("resolved.toml", scenario.resolved_toml())) == scenario


@pytest.mark.parametrize("name", shipped("benches"))
def test_a_shipped_bench_loads_and_resolves(name, write):
    bench = load_bench(name)
    assert load_bench(write("resolved.toml", bench.resolved_toml())) == bench


@pytest.mark.parametrize("load", [load_scenario, load_bench])
def test_a_later_format_is_refused_before_its_unknown_keys(write, load):
    with pytest.raises(InputError, match=r"later\.toml: format: this neohil reads format 1, not 2"):
        load(write("later.toml", "format = 2\nnew_key = 1"))


def test_a_bench_of_format_1_still_loads():
    bench = load_bench(Path(__file__).with_name("bench-1.toml"))
    assert (bench.speed, bench.link.baud, bench.processor.clock) == (1, 921_600, 1e8)
    wired = load_bench(Path(__file__).with_name("bench-1-wired.toml"))
    assert (wired.links["bus"].main.bits_a_byte, wired.processor.latency) == (12, 1e-3)
    assert wired.wiring_of("sat.wheel").real.sample.fields[0].type == "int24"


def test_a_scenario_of_format_1_still_loads():
    scenario = load_scenario(Path(__file__).with_name("scenario-1.toml"))
    assert scenario.vehicles["ship"].links["ram"].stiffness == 2000
    assert scenario.events["fire"].command.on_time == 0.02


def test_tables_merge_and_paths_follow_the_file_that_names_them(base, write, monkeypatch):
    hull = write("mine/hull.obj", "")
    text = 'extends = "../base/base.toml"\nvehicles.probe.collider.mesh = "hull.obj"'
    mine = write("mine/mine.toml", text)
    monkeypatch.chdir(write("elsewhere/other.obj", "").parent)
    scenario = load_scenario(mine)
    collider = scenario.vehicles["probe"].collider
    assert scenario.name == "mine"
    assert scenario.central_body.shape == base.parent / "shapes/rock.obj"
    assert (collider.mesh, collider.box, collider.friction) == (hull, None, 0.4)
    shape = with_settings(mine, "central_body.shape=other.obj").central_body.shape
    assert shape == Path.cwd() / "other.obj"


def test_an_error_names_the_layer_that_gave_the_key(base, write):
    mine = write("mine.toml", 'extends = "base/base.toml"\nsim.rate = 50')
    scenario = with_settings(mine, "sim.seed=3")
    keys = ("sim.duration", "sim.rate", "sim.seed", "vehicles.probe.velocity")
    assert [scenario.error(k, "").file for k in keys] == [str(base), str(mine), "--set", str(base)]
    write("base/base.toml", BASE.replace("inertia", "intertia"))
    assert str(refusal(load_scenario, mine)) == (
        f'{base}: vehicles.probe.intertia: unknown key; did you mean "inertia"?'
    )


def test_several_errors_are_reported_at_once(base):
    error = refusal(with_settings, base, "sim.seed=x", "vehicles.probe.mass=0")
    assert error.key == "sim.seed"
    assert "also: --set: vehicles.probe.mass: must be greater than zero" in str(error)


def test_a_later_alternative_replaces_an_earlier(base):
    body = with_settings(base, "central_body.gm=2.1").central_body
    assert (body.gm, body.density) == (2.1, None)
    place = ["vehicles.probe={latitude='10 deg', longitude=0, height=5}"]
    assert with_settings(base, *place).vehicles["probe"].position == (0, 0, 0)
    place.append("vehicles.probe.on_surface=true")
    probe = with_settings(base, *place).vehicles["probe"]
    assert (probe.on_surface, probe.height, probe.longitude) == (True, None, 0)
    probe = with_settings(base, *place, "vehicles.probe.position=[1,2,3] km").vehicles["probe"]
    assert (probe.on_surface, probe.latitude, probe.position) == (False, None, (1e3, 2e3, 3e3))


def test_false_removes_a_key_or_a_table_but_is_a_value_for_a_flag(base, write):
    eye = "vehicles.probe.devices.eye"
    removals = [
        f"{key} = false"
        for key in (
            "flight_software",
            "sun",
            "checks.range",
            f"{eye}.read_noise",
            f"{eye}.shot_noise",
        )
    ]
    mine = write("mine.toml", "\n".join(['extends = "base/base.toml"', *removals]))
    for scenario in (load_scenario(mine), with_settings(base, *removals)):
        assert (scenario.flight_software, scenario.sun, scenario.checks) == (None, None, {})
        assert scenario.devices["probe.eye"].model_extra == {"shot_noise": False}


def test_false_removes_a_list_of_files(base):
    overrides = {"sky": {"kernels": [base]}, "sky.kernels": False}
    assert load_scenario(base, overrides).sky.kernels == ()


def test_false_never_brings_back_a_default_that_is_not_nothing(base):
    for key, value in [("central_body.gravity", "tree"), ("central_body.surface.friction", 0.7)]:
        overrides = {key.rpartition(".")[0]: {key.rpartition(".")[2]: value}, key: False}
        assert refusal(load_scenario, base, overrides).key == key


def test_a_new_part_replaces_the_old_part_and_keeps_the_mounting(base, write, monkeypatch):
    write("parts/laser.toml", 'description = "Any"\ntype = "altimeter"\nnoise = 1\nbias = 2')
    write("parts/fine.toml", 'extends = "laser.toml"\nnoise = 0.1\nresolution = 0.01')
    write("parts/plain.toml", 'type = "altimeter"\nnoise = 5')
    text = 'extends = "base/base.toml"\n[vehicles.probe.devices.laser]\nextends = "parts/fine.toml"'
    mine = write("mine.toml", text + "\nposition = [1, 2, 3]\nresolution = 0.5")
    monkeypatch.chdir(mine.parent)
    laser = load_scenario(mine).devices["probe.laser"]
    assert laser.model_extra == {"noise": 0.1, "bias": 2, "resolution": 0.5}
    for key in ("vehicles.probe.devices.laser.extends", "vehicles.probe.devices.laser"):
        laser = with_settings(mine, f"{key}=parts/plain.toml").devices["probe.laser"]
        assert (laser.model_extra, laser.position) == ({"noise": 5, "resolution": 0.5}, (1, 2, 3))


def test_a_circle_of_files_is_refused(write):
    write("b.toml", 'extends = "./a.toml"')
    error = refusal(load_scenario, write("a.toml", 'extends = "b.toml"'))
    assert "a.toml extends b.toml extends a.toml" in error.message
    write("part.toml", '[links.arm]\nextends = "part.toml"')
    error = refusal(load_scenario, write("c.toml", 'vehicles.a.extends = "part.toml"'))
    assert (error.key, "circle" in error.message) == ("vehicles.a.links.arm.extends", True)


def test_a_wrong_name_gets_the_nearest(base):
    assert 'did you mean "realtime"' in str(refusal(load_bench, "real_time"))
    assert 'did you mean "base.toml"' in str(refusal(load_scenario, base.with_name("bse.toml")))
    assert "is a folder" in str(refusal(load_scenario, base.parent))
    error = refusal(with_settings, base, f"central_body.shape={base.parent}/shapes/Rock.OBJ")
    assert 'did you mean "rock.obj"' in error.message


def test_a_shortened_run_remembers_the_duration_that_was_planned(base):
    assert load_scenario(base, {"sim.duration": "1 min"}).stated_duration == 600
    assert load_scenario(base, {"sim.duration": "1 h"}).stated_duration == 3600


def test_settings_take_a_toml_value_or_bare_text():
    settings = [
        "a.b=1",
        "c = 5 km",
        "d=[1, 2]",
        'e="x=y"',
        "f=../g.obj",
        "bench.speed=2",
        "h=false",
    ]
    assert parse_settings(settings) == (
        {"a.b": 1, "c": "5 km", "d": [1, 2], "e": "x=y", "f": "../g.obj", "h": False},
        {"speed": 2},
    )
    assert "write a table as" in str(refusal(parse_settings, ["collider={sphere=10cm}"]))
    for bad in ("sim.rate", "=1", "sim.rate="):
        assert "KEY=VALUE" in str(refusal(parse_settings, [bad]))


def test_settings_apply_in_order_even_when_a_key_comes_twice(base):
    settings = ["checks.range=false", "checks.range={at_end='t > 0'}", "checks.range={after=2}"]
    check = with_settings(base, *settings).checks["range"]
    assert (check.at_end, check.above, check.after) == ("t > 0", None, 2)


def test_a_bench_key_is_named_as_it_was_typed():
    error = refusal(load_bench, "sil", parse_settings(["bench.processor.clok=1"])[1])
    assert str(error) == '--set: bench.processor.clok: unknown key; did you mean "clock"?'


@pytest.mark.parametrize(
    "content",
    [
        codecs.BOM_UTF8 + BASE.encode(),
        BASE.replace("\n", "\r\n").encode("utf-16"),
        BASE.encode("utf-16-be"),
        BASE.replace("\n", "\r").encode(),
        BASE.encode("cp1252"),
        BASE.replace(" = ", "\u00a0=\u00a0").replace("12 kg", "12\u00a0kg").encode(),
        BASE.replace("shapes/", "shapes\\").encode(),
        BASE.replace("shapes/", ".\\\\shapes\\\\").encode(),
        BASE.replace('"shapes/rock.obj"', "'shapes\\rock.obj'").encode(),
    ],
    ids=["bom", "utf-16", "utf-16-be", "cr", "cp1252", "nbsp", "backslash", "escaped", "literal"],
)
def test_a_file_as_windows_saves_it(base, content):
    clean = load_scenario(base)
    base.write_bytes(content)
    assert load_scenario(base) == clean


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("mass = “12 kg”", "curly quotes"),
        ("mass = 12 kg", "put a quantity in quotes"),
        ("mass = 1,5", "decimal with a point"),
        ("mass = .5", "a digit on each side"),
        ("mass = [1, 2] kg", "a list and its unit in quotes"),
        ("mass = heavy", "put text in quotes"),
        ("mass = True", "small letters"),
        ("mass =\u200b12", "invisible"),
        ("[sim]", "given twice"),
    ],
)
def test_bad_toml_gets_its_line_and_a_cure(base, line, words):
    base.write_bytes(BASE.replace('mass = "12 kg"', line).encode())
    error = refusal(load_scenario, base)
    assert (error.file, error.message[:8], words in error.message) == (base, "line 12 ", True)


def test_a_path_from_home_may_have_backslashes(base, monkeypatch):
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(base.parent))
    assert with_settings(base, r"central_body.shape=~\shapes\rock.obj") == load_scenario(base)


@pytest.mark.parametrize("address", ["serial://COM3", r"serial://\\.\COM12"])
def test_a_windows_port_lies_in_no_folder(address):
    assert load_bench("sil", {"link.address": address}).link.address == address


def test_a_binary_file_is_refused(write):
    assert "binary" in str(refusal(load_scenario, write("run.h5", b"\x89HDF\r\n\x1a\n\0\0\0\xff")))


def tables(depth):
    """Tables in which a key is always a table or always a number, as in a schema."""
    inner = {name: tables(depth - 1) for name in "tu"} if depth else {}
    return st.fixed_dictionaries(
        {}, optional={"x": st.integers(0, 9), "y": st.integers(0, 9), **inner}
    )


def leaves(table, prefix=""):
    found = {}
    for key, value in table.items():
        found |= (
            leaves(value, f"{prefix}{key}.") if isinstance(value, dict) else {prefix + key: value}
        )
    return found


@settings(derandomize=True, deadline=None, database=None, max_examples=60)
@given(st.lists(tables(2), min_size=1, max_size=4))
def test_each_key_comes_from_the_last_layer_that_gives_it(tmp_path_factory, layers):
    folder = tmp_path_factory.mktemp("layers")
    table = {"sim": {"duration": 1}, "vehicles": {"a": {"mass": 1, "inertia": [1, 1, 1]}}}
    for index, layer in enumerate(layers):
        file = folder / f"{index}.toml"
        file.write_text(tomli_w.dumps({**table, "flight_software": {"settings": layer}}))
        table = {"extends": file.name}
    prefix = "flight_software.settings."
    expected = functools.reduce(dict.__or__, map(leaves, layers))
    settings = [f"{k}={v}" for layer in layers[1:] for k, v in leaves(layer, prefix).items()]
    by_files, by_set = load_scenario(file), with_settings(folder / "0.toml", *settings)
    assert leaves(by_files.flight_software.settings) == expected
    assert leaves(by_set.flight_software.settings) == expected
    for key in expected:
        last = max(index for index, layer in enumerate(layers) if key in leaves(layer))
        assert by_files.error(prefix + key, "").file == str(folder / f"{last}.toml")
