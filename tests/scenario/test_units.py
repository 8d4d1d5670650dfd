import math
import subprocess
import sys

import pint
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rt_sim.scenario.units import array_to_si, settings_to_si, to_si, unit_size, vector_to_si

DEG = math.pi / 180
G0 = 9.80665
seeded = settings(derandomize=True, deadline=None, database=None, max_examples=200)


@pytest.mark.parametrize(
    ("text", "unit", "expected"),
    [
        ("12.132 h", "s", 43675.2),
        ("60s", "s", 60),
        ("10 min", "s", 600),
        ("1.95 g/cm^3", "kg/m^3", 1950),
        ("1950 kg/m³", "kg/m^3", 1950),
        ("1950 kg m-3", "kg/m^3", 1950),
        ("1950 kg·m⁻³", "kg/m^3", 1950),
        ("2.1e-9 km**3/s**2", "m^3/s^2", 2.1),
        ("1 AU", "m", 149_597_870_700),
        ("−3\u00a0cm/s2", "m/s^2", -0.03),
        ("30 Nm", "N*m", 30),
        ("30 nm", "m", 30e-9),
        ("25 mNm", "N*m", 0.025),
        ("4 Nms", "N*m*s", 4),
        ("4 N-m-s", "N*m*s", 4),
        ("4 N.m.s", "N*m*s", 4),
        ("2 Nm/deg", "N*m/rad", 2 / DEG),
        ("0.5 kgm2", "kg*m^2", 0.5),
        ("2 Nm²", "N*m^2", 2),
        ("6000 rpm", "rad/s", 200 * math.pi),
        ("1 rev/s", "rad/s", 2 * math.pi),
        ("45°", "rad", math.pi / 4),
        ("1 °/h", "rad/s", DEG / 3600),
        ("5 arcsec", "rad", 5 * DEG / 3600),
        ("5 mas", "rad", 5e-3 * DEG / 3600),
        ("20 µrad", "rad", 20e-6),
        ("0.07 deg/sqrt(h)", "rad/s^0.5", 0.07 * DEG / 60),
        ("0.07 °/√hr", "rad/s^0.5", 0.07 * DEG / 60),
        ("0.07 deg/rt-hr", "rad/s^0.5", 0.07 * DEG / 60),
        ("0.07 deg/h^(1/2)", "rad/s^0.5", 0.07 * DEG / 60),
        ("0.01 dps/sqrt(Hz)", "rad/s^0.5", 0.01 * DEG),
        ("1 deg/h/sqrt(h)", "rad/s^1.5", DEG / 3600 / 60),
        ("0.06 m/s/sqrt(h)", "m/s^1.5", 0.001),
        ("35 µg/√Hz", "m/s^1.5", 35e-6 * G0),
        ("300 ug", "m/s^2", 300e-6 * G0),
        ("3 mg", "m/s^2", 3e-3 * G0),
        ("30 g0", "m/s^2", 30 * G0),
        ("30 g", "kg", 0.03),
        ("2 kN/mm^1.5", "N/m^1.5", 2e3 * 1e3**1.5),
        ("300 ppm", "", 3e-4),
        ("2 %", "", 0.02),
        ("5 /s", "1/s", 5),
        ("5 1/min", "Hz", 5 / 60),
        ("50 MHz", "Hz", 5e7),
        ("1_000 m", "m", 1000),
        (" 7 ", "m", 7),
    ],
)
def test_data_sheet_spellings(text, unit, expected):
    assert to_si(text, unit) == pytest.approx(expected, rel=1e-14, abs=0)


@pytest.mark.parametrize(
    ("value", "unit", "words"),
    [
        ("1,5 m", "m", "a point for decimals"),
        ("1,500 m", "m", "a point for decimals"),
        ("1 500 m", "m", "a point for decimals"),
        ("1.500.000 m", "m", "a point for decimals"),
        ("100 Hz", "rad/s", "expected an angular rate .* is a frequency; say which angle"),
        ("60 rpm", "Hz", "expected a frequency .* is an angular rate"),
        ("2 deg", "", "expected a plain number, but .* is an angle"),
        ("2 %", "rad", "expected an angle"),
        ("3 m", "kg", r'expected a mass \(kg\), but "3 m" is a length'),
        ("30 g", "m/s^2", "standard gravity is g0"),
        ("3 mg", "kg", "is an acceleration; .*milligram"),
        ("20 degC", "K", "not a plain multiple"),
        ("2 mil", "rad", "several meanings"),
        ("3 parsnips", "m", "not a unit"),
        ("3 kg/m s", "kg*s/m", "two ways"),
        ("1 h 30 min", "s", "cannot read"),
        ("1 m + 2 m", "m", "cannot read"),
        ("1/3 s", "s", "cannot read"),
        ("1 m^9^9^9", "m", "cannot read"),
        ("1 (m", "m", "cannot read"),
        ("km", "m", "expected a length"),
        ("", "m", "expected a length"),
        ("nan m", "m", "expected a length"),
        ("1e999 m", "m", "finite"),
        (math.nan, "m", "finite"),
        (-math.inf, "m", "finite"),
        (10**400, "m", "finite"),
        (True, "m", "not true"),
        ([1], "m", r"not \[1\]"),
    ],
)
def test_refusals(value, unit, words):
    with pytest.raises(ValueError, match=words):
        to_si(value, unit)


def test_vectors():
    expected = (DEG, -2 * DEG, 0.35 * DEG)
    for written in [
        "[1, -2, 0.35] deg/s",
        "[1,-2,3.5e-1,]°/s",
        ["1 deg/s", -2 * DEG, "21 deg/min"],
    ]:
        assert vector_to_si(written, "rad/s") == pytest.approx(expected, rel=1e-15)
    assert array_to_si("[[1, 2], [3, 4]] km", "m") == ((1e3, 2e3), (3e3, 4e3))
    assert vector_to_si("[1 km, 2 m, 3]", "m") == (1000, 2, 3)


@pytest.mark.parametrize(
    "value",
    ["[1,5, 2, 3] m", "[1 2 3] m", "[1, , 3] m", "[1 km, 2, 3] m", "[1, 2, 3", [1, 2], "1 m", []],
)
def test_bad_vectors(value):
    with pytest.raises(ValueError, match=r"expected 3 numbers|write a list"):
        vector_to_si(value, "m")


def test_a_mesh_unit():
    assert [unit_size(name, "m") for name in ("km", "m", "mm", "0.5 km")] == [1e3, 1, 1e-3, 500]


def test_settings_are_turned_to_si_and_their_text_is_kept():
    table = {
        "range": "1.5 km",
        "wait": "2min",
        "hop": {"aim": "[1, 0, 2] cm/s", "tries": 3, "on": True},
        "words": ["sunlit", "3d", "2", "67P"],
    }
    assert settings_to_si(table) == {
        "range": 1500.0,
        "wait": 120.0,
        "hop": {"aim": [0.01, 0.0, 0.02], "tries": 3, "on": True},
        "words": ["sunlit", "3d", "2", "67P"],
    }
    for bad in ("1,5 km", "2 kilometrs", math.nan):
        with pytest.raises(ValueError) as refusal:
            settings_to_si({"hop": {"range": bad}})
        assert refusal.value.key == "hop.range"


@pytest.fixture(scope="module")
def registry():
    return pint.UnitRegistry()


NAMES = ["km", "mm", "inch", "h", "min", "ms", "lb", "kg", "mN", "lbf", "kPa", "W", "deg", "mrad"]
factors = st.lists(
    st.tuples(st.sampled_from(NAMES), st.sampled_from([1, 2, 3, 0.5, 1.5])), max_size=3
)


@seeded
@given(number=st.floats(-1e9, 1e9, allow_subnormal=False), above=factors, below=factors)
def test_compound_units_agree_with_pints_own_parser(registry, number, above, below):
    unit = "*".join(["m", *(f"{n}^{p}" for n, p in above)]) + "".join(f"/{n}^{p}" for n, p in below)
    expected = number * registry.Quantity(1.0, unit).to_base_units().magnitude
    assert to_si(f"{number!r} {unit}", None) == pytest.approx(expected, rel=1e-13, abs=1e-290)


@seeded
@given(st.integers(-(10**9), 10**9), st.sampled_from([("ms", -3), ("us", -6), ("ks", 3), ("s", 0)]))
def test_a_decimal_prefix_costs_no_rounding(digits, prefixed):
    unit, exponent = prefixed
    assert to_si(f"{digits} {unit}", "s") == float(f"{digits}e{exponent}")


@seeded
@given(
    st.lists(st.sampled_from([*"12.,-e^*/()[] %°√_²", "m", "s", "kg", "sqrt", "g0"]), max_size=9)
)
def test_any_text_gives_finite_numbers_or_a_message(pieces):
    try:
        value = array_to_si("1" + "".join(pieces), None)
    except ValueError as error:
        assert '"' in str(error)
    else:
        assert math.isfinite(value)


def test_pint_is_loaded_only_for_a_name_that_is_not_in_the_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("NEOHIL_CACHE", str(tmp_path))
    code = (
        "import sys; from rt_sim.scenario.units import to_si;"
        "print(to_si('36 km/h', 'm/s'), 'pint' in sys.modules)"
    )
    (tmp_path / "units").mkdir()
    (tmp_path / "units/names-1.json").write_text('{"km": [1000.0, 0')
    runs = [subprocess.check_output([sys.executable, "-c", code], text=True) for _ in range(2)]
    assert runs == ["10.0 True\n", "10.0 False\n"]
