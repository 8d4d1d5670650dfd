import math

import numpy as np
import pytest
from scipy import stats
from scipy.spatial.transform import Rotation

from rt_sim.core.errors import InputError
from tools.campaign.influence import share_explained
from tools.campaign.results import wilson_interval
from tools.campaign.sampling import Sampler
from tools.campaign.schema import Campaign
from tools.campaign.sheet import read_columns

METHODS = ["random", "latin_hypercube", "sobol"]


def drawn(inputs, count=4000, **keys):
    inputs = {name: {"key": name, **law} for name, law in inputs.items()}
    sampler = Sampler(Campaign(scenario="x", cases=count, inputs=inputs, **{"seed": 3} | keys))
    rows = [sampler.values(case) for case in range(count)]
    return {name: np.array([row[name] for row in rows]) for name in inputs}


@pytest.mark.parametrize("sampling", METHODS)
def test_each_law_has_its_distribution(sampling):
    about, first = np.array([2, -3, 6]) / 7, Rotation.from_rotvec([0.3, -1, 0.5])
    laws = {
        "uniform": {"uniform": ["-50 cm", "2 m"]},
        "normal": {"normal": ["90 deg", "0.1 rad"]},
        "cut": {"normal": [1, 2], "limits": [0, 6]},
        "log": {"log_normal": ["3 g", 0.7]},
        "choice": {"choice": ["a", "b", "c"], "weights": [1, 2, 5]},
        "way": {"direction": {"about": about.tolist(), "within": 1.0, "length": "2 km"}},
        "turn": {"attitude": {"about": first.as_quat(scalar_first=True).tolist(), "within": 2.0}},
    }
    x = drawn(laws, sampling=sampling)
    turns = (first.inv() * Rotation.from_quat(x["turn"], scalar_first=True)).as_rotvec()
    angles = np.linalg.norm(turns, axis=1)
    for values, law in (
        (x["uniform"], stats.uniform(-0.5, 2.5).cdf),
        (x["normal"], stats.norm(math.pi / 2, 0.1).cdf),
        (x["cut"], stats.truncnorm(-0.5, 2.5, 1, 2).cdf),
        (x["log"], stats.lognorm(0.7, scale=0.003).cdf),
        (x["way"] @ about / 2000, stats.uniform(math.cos(1), 1 - math.cos(1)).cdf),
        (angles, lambda a: (a - np.sin(a)) / (2 - math.sin(2))),
        (turns @ about / angles, stats.uniform(-1, 2).cdf),
    ):
        assert stats.kstest(values, law).pvalue > 0.001
    assert stats.chisquare(np.bincount(x["choice"].astype(int)), [500, 1000, 2500]).pvalue > 0.001
    assert np.linalg.norm(np.cross(x["way"].mean(axis=0), about)) < 60
    assert abs(np.corrcoef(x["uniform"], x["normal"])[0, 1]) < 0.05


@pytest.mark.parametrize("sampling", METHODS)
def test_a_case_does_not_depend_on_how_many_there_are(sampling):
    laws = {"a": {"uniform": [0, 1]}, "b": {"direction": {}}}
    few, many = (drawn(laws, count, sampling=sampling) for count in (30, 2100))
    assert all((few[name] == many[name][:30]).all() for name in laws)
    assert len({*many["a"]}) == 2100
    assert not (few["a"] == drawn(laws, 30, sampling=sampling, seed=4)["a"]).any()


@pytest.mark.parametrize(
    "keys", [{"sampling": "latin_hypercube", "strata": 64}, {"sampling": "sobol"}]
)
def test_even_samples_put_one_case_in_each_stratum(keys):
    x = drawn({"a": {"uniform": [0, 64]}, "b": {"uniform": [0, 64]}}, 1088, **keys)
    for values in (x["a"][:64], x["b"][:64], x["a"][1024:]):
        assert sorted(values.astype(int)) == [*range(64)]


def test_a_group_has_its_correlation_and_keeps_its_laws():
    laws = {"a": {"normal": [0, 2]}, "b": {"normal": [5, 1]}, "c": {"uniform": [0, 1]}}
    matrix = [[1, -0.7, 0.2], [-0.7, 1, 0], [0.2, 0, 1]]
    x = drawn(laws, correlations={"g": {"inputs": ["a", "b", "c"], "matrix": matrix}})
    found = np.corrcoef([x["a"], x["b"], stats.norm.ppf(x["c"])])
    assert found == pytest.approx(np.array(matrix), abs=0.04)
    assert stats.kstest(x["b"], stats.norm(5, 1).cdf).pvalue > 0.001


def test_grids_cross_with_the_first_changing_fastest():
    x = drawn({"a": {"grid": ["1 m", "200 cm", 3]}, "b": {"each": ["left", "right"]}}, 7)
    assert (x["a"].tolist(), x["b"].tolist()) == ([1, 1.5, 2] * 2 + [1], [0, 0, 0, 1, 1, 1, 0])


def test_influence_has_the_indices_of_ishigamis_function():
    a, b, c = np.random.default_rng(1).uniform(-math.pi, math.pi, (3, 20_000))
    y = np.sin(a) + 7 * np.sin(b) ** 2 + 0.1 * c**4 * np.sin(a)
    assert [share_explained(x, y) for x in (a, b, c)] == pytest.approx([0.314, 0.442, 0], abs=0.015)


@pytest.mark.parametrize(("good", "count"), [(0, 10), (7, 31), (900, 900)])
def test_the_interval_is_scipys(good, count):
    theirs = stats.binomtest(good, count).proportion_ci(method="wilson")
    assert wilson_interval(good, count) == pytest.approx(tuple(theirs), abs=1e-12)


CLEAN = {"mass": ["1.5 kg", "1200.25 kg"], "part": ["left", "right, upper"]}
SAVED = [
    b'```\nMASS (KG),PART\n1.5,left\n1200.25,"right, upper"\n```\n',
    b'mass (kg),part\n1.5,left\n1200.25,"right, upper"\n',
    "\ufeffCases; of May\r\n;\r\nMass [kg];Part;note\r\n".encode()
    + "1,5;left;\r\n;;\r\n1.200,25;right, upper;é\r\n".encode(),
    'sep=,\r\npart,mass\r\nleft,1.5 kg\r\n\r\n"right, upper","1,200.25 kg"'.encode("cp1252"),
    "mass (kg)\tpart\r1.5\tleft\r1200.25\tright, upper\r".encode("utf-16"),
]


@pytest.mark.parametrize("content", SAVED)
def test_a_sheet_as_it_is_saved_has_the_same_cases(content, tmp_path):
    (tmp_path / "c.csv").write_bytes(content)
    assert read_columns(tmp_path / "c.csv", ["mass", "part"]) == CLEAN


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("mas,part\n1,a", 'no column headed mass; did you mean "mas"'),
        ("mass,part\n1,5,a", "line 2: has more cells than headings"),
        ("mass;part\n1;a\n;b", "line 3: mass: has no value"),
        ("mass;part\n1;a\n#DIV/0!;b", "line 3: mass: has no value"),
        ("mass;part\n1;a\nheavy;b", "line 3: mass: 'heavy' is not a number"),
        ('mass,part\n"1,500",a', "cannot tell whether the comma"),
        ("mass;part\n", "no cases"),
    ],
)
def test_a_doubtful_sheet_is_refused_with_its_cause(content, words, tmp_path):
    (tmp_path / "c.csv").write_text(content)
    with pytest.raises(InputError, match=words):
        read_columns(tmp_path / "c.csv", ["mass", "part"])


def test_text_that_begins_with_a_number_stays_as_it_is(tmp_path):
    cells = ["2031-03-01T00:00:00Z", "25143_itokawa.obj", "67p", "6U wide"]
    (tmp_path / "c.csv").write_text("\n".join(["name", *cells]))
    assert read_columns(tmp_path / "c.csv", ["name"]) == {"name": cells}
