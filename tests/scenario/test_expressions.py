import types

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from rt_sim.runtime.log_format import table_of
from rt_sim.scenario.criteria import criterion_of
from rt_sim.scenario.expressions import compile_expression, parse
from rt_sim.scenario.schema.checks import Check
from rt_sim.scenario.terms import FUNCTIONS
from rt_sim.scenario.unit_names import measure_of

TABLE = table_of(
    ("t", "f8", "s", ""),
    ("p", "3f8", "m", ""),
    ("v", "3f8", "m/s", ""),
    ("w", "3f8", "rad/s", ""),
    ("q", "4f8", "", ""),
    ("r", "4f8", "", ""),
    ("body_fixed.p", "3f8", "m", ""),
    ("matrix", "(3,3)f8", "", ""),
    ("mass", "f4", "kg", ""),
    ("lag", "i8", "ns", ""),
    ("count", "u1", "", ""),
    ("gain", "f8", "dB", ""),
    ("valid", "?", "", ""),
    ("word", "S4", "", ""),
)
TABLES = {"truth/a": TABLE, "truth/my-probe": TABLE}
ROWS = np.zeros(50, TABLE.dtype)
RANDOM = np.random.default_rng(3)
for column in ("t", "p", "v", "w", "q", "r", "body_fixed.p", "matrix", "mass"):
    ROWS[column] = RANDOM.normal(size=ROWS[column].shape)
ROWS["lag"], ROWS["count"], ROWS["valid"] = 2500, 3, ROWS["t"] > 0
P, V, W, T = ROWS["p"], ROWS["v"], ROWS["w"], ROWS["t"]
Q, R = (Rotation.from_quat(ROWS[name], scalar_first=True) for name in "qr")
LENGTH = np.linalg.norm(P, axis=1)


def term_of(text):
    return compile_expression(text.replace("$", "truth.a."), TABLES)


def values_of(text, rows=ROWS):
    instants = types.SimpleNamespace(t=rows["t"], column=lambda _, name: rows[name])
    with np.errstate(all="ignore"):
        return term_of(text).compute(instants)


@pytest.mark.parametrize(
    ("text", "expected", "unit"),
    [
        ("norm($p)", LENGTH, "m"),
        ("unit($p)", P / LENGTH[:, None], ""),
        ("$p + $v * t - [1, '2 km', -3]", P + V * T[:, None] - [1, 2000, -3], "m"),
        ("$v + cross($w, $p)", V + np.cross(W, P), "m/s"),
        ("$mass * dot($v, $v) / 2", ROWS["mass"] * (V * V).sum(1) / 2, "J"),
        ("sqrt($p[0]**2 + $p.y ** 2 + $p[-1]**2)", LENGTH, "m"),
        ("norm($p[:2]) ** -1", 1 / np.hypot(P[:, 0], P[:, 1]), "1/m"),
        ("rotate($q, $p)", Q.apply(P.copy()), "m"),
        ("rotate(inverse($q), [1, -2, 3] * '1 m')", Q.inv().apply([1, -2, 3]), "m"),
        ("rotate(compose($q, $r), $v).z", (Q * R).apply(V.copy())[:, 2], "m/s"),
        ("angle($q, $r)", (Q.inv() * R).magnitude(), "rad"),
        ("angle($q, -$q)", 0 * T, "rad"),
        (
            "angle($p, $v)",
            np.arctan2(np.linalg.norm(np.cross(P, V), axis=1), (P * V).sum(1)),
            "rad",
        ),
        ("max(abs($w))", np.abs(W).max(1), "rad/s"),
        ("min($p.x, $p.y, '10 cm')", np.minimum(P[:, :2].min(1), 0.1), "m"),
        ("atan2($p.y, $p.x)", np.arctan2(P[:, 1], P[:, 0]), "rad"),
        ("sin($w.x * t + '90 deg') + cos(pi)", np.cos(W[:, 0] * T) - 1, ""),
        ("$matrix[1][2] + $q.w", ROWS["matrix"][:, 1, 2] + ROWS["q"][:, 0], ""),
        ("where($valid, $p, 0)", P * (T > 0)[:, None], "m"),
        ("-1 < $p.x <= '50 cm' or not $valid", (P[:, 0] > -1) & (P[:, 0] <= 0.5) | (T <= 0), ""),
        ("$valid == true and $count != 4", T > 0, ""),
        ("truth['my-probe'].body_fixed.p.y", ROWS["body_fixed.p"][:, 1], "m"),
        ("$lag", 2.5e-6 + 0 * T, "s"),
        ("-$count\n  - $count", -6 + 0 * T, ""),
        ("−2 × $p.x ≤ ‘50 cm’", -2 * P[:, 0] <= 0.5, ""),
        ("$gain", 0 * T, ""),
    ],
)
def test_values_and_dimensions_equal_numpy_and_scipy(text, expected, unit):
    np.testing.assert_allclose(values_of(text), expected, rtol=1e-12, atol=1e-14)
    assert term_of(text).shape == expected.shape[1:]
    assert term_of(text).dimension.powers == measure_of(unit).powers


def test_a_tiny_angle_is_exact():
    assert values_of("angle([3, 0, 0], [1, 1e-10, 0])")[0] == pytest.approx(1e-10, rel=1e-9, abs=0)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("$mass > 1", np.nan),
        ("not ($mass > 1)", np.nan),
        ("$mass != 1", np.nan),
        ("max($mass, 1)", np.nan),
        ("where($mass > 1, 2, 3)", np.nan),
        ("$valid or $mass > 1", np.nan),
        ("not $valid or $mass > 1", 1),
        ("$valid and $mass > 1", 0),
        ("angle($p, [0, 0, 1])", np.nan),
        ("rotate($q, [0, 0, 1]).z", np.nan),
    ],
)
def test_what_rests_on_a_nan_or_a_zero_direction_is_unknown(text, expected):
    rows = np.zeros(1, TABLE.dtype)
    rows["mass"] = np.nan
    np.testing.assert_array_equal(values_of(text, rows), [expected])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("truth.a.mas", 'did you mean "truth.a.mass"'),
        ("norm(truht.a.p)", 'did you mean "truth.a.p"'),
        ("truth.my_probe.mass", "did you mean \"truth['my-probe'].mass\""),
        ("truth.my-probe.mass", "choose from truth.a, truth['my-probe']"),
        ("truth.a", "truth.a.mass"),
        ("nrom($p)", 'did you mean "norm"'),
        ("$p + $v", "a length does not go with a speed"),
        ("$mass < '2 m'", "a mass does not go with a length"),
        ("norm($w) < '2 Hz'", "an angular rate does not go with a frequency"),
        ("sin($mass)", "a mass does not go with an angle"),
        ("$p + 1", "expected 3 numbers, not one number"),
        ("$p < 1", "use norm("),
        ("$p[3]", "from 0 to 2"),
        ("$p[1:7]", "from 0 to 2"),
        ("$p[$count]", "whole number, written out"),
        ("$p.w", "choose from x, y, z"),
        ("rotate($p, $q)", "expected 4 numbers"),
        ("rotate($q)", "write it as rotate(q, v)"),
        ("max($mass)", "does not look over time"),
        ("$mass and $valid", "expected true or false"),
        ("$word", "does not hold numbers"),
        ("$mass ^ 2", "a power is **"),
        ("$mass < 2 kg", "goes in quotes"),
        ("$mass < '1,5 kg'", "cannot read the number"),
        ("9 ** 9 ** 9", "written out"),
        ("1e999", "finite"),
        ("None", "cannot be in an expression"),
    ],
)
def test_a_mistake_is_explained(text, message):
    with pytest.raises(ValueError) as refusal:
        term_of(text)
    assert message in str(refusal.value)


@pytest.mark.parametrize(
    "text",
    [
        *("", "open('x')", "t.conjugate()", "lambda: 1", "[x for x in t]", "(x := 1)", "f'{t}'"),
        *("norm(v=t)", "norm(*t)", "t; t", "t\0", "-" * 1000 + "t", "(" * 900 + "t" + ")" * 900),
    ],
)
def test_other_python_is_refused_at_load(text):
    with pytest.raises(ValueError):
        parse(text)


def random_expression(random, depth):
    leaves = ["$p", "$v", "$q", "$matrix", "$mass", "$valid", "t", "2", "0", "'3 m'", "[1, 0, 2]"]
    forms = ["({} + {})", "({} * {})", "({} / {})", "({} < {})", "({} or {})", "{}[1]", "{}[:2]"]
    forms += ["({} ** 2)", "(-{})", "[{}, {}]", "where($valid, {}, {})", "[1, 0, 2, 3]"]
    forms += [f"{name}({parts})" for name in FUNCTIONS for parts in ("{}", "{}, {}")]
    if depth == 0 or random.random() < 0.3:
        return random.choice(leaves)
    return random.choice(forms).format(*(random_expression(random, depth - 1) for _ in range(2)))


def test_any_expression_is_refused_or_gives_its_stated_shape_and_the_same_row_by_row():
    random, accepted = np.random.default_rng(4), 0
    for _ in range(3000):
        text = random_expression(random, 3)
        try:
            shape = term_of(text).shape
        except ValueError:
            continue
        if "initial" not in text:
            # Three rows, so that a row taken for a part of a vector would not raise.
            together = np.broadcast_to(values_of(text, ROWS[:3]), (3, *shape))
            apart = np.concatenate([values_of(text, ROWS[n : n + 1]) for n in range(3)])
            np.testing.assert_allclose(together, apart, rtol=1e-9, err_msg=text, strict=True)
            accepted += 1
    assert accepted > 1000


def test_a_limit_may_have_a_typeset_minus_in_its_exponent():
    check = Check(always="truth.a.p.x", below="2e−3 km")
    assert criterion_of(check, TABLES).high == 2.0
