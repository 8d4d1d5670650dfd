"""The manual's benches load, and it names every key."""

import re
import tomllib
from pathlib import Path

import pytest

from rt_sim.runtime.avionics.capacity import check_capacity
from rt_sim.runtime.avionics.plan import Plan
from rt_sim.runtime.avionics.raw_links import make_codec
from rt_sim.scenario.loading import load_bench, load_scenario, scenario_from
from rt_sim.scenario.schema.bench import Bench

ROOT = Path(__file__).parents[2]
NAMES = ("benches", "links", "packets", "hardware", "processors", "c", "first-board")
PAGES = {name: (ROOT / "docs" / f"{name}.md").read_text() for name in NAMES}
BENCHES = [
    text
    for page in PAGES.values()
    for text in re.findall("```toml\n(.*?)```", page, re.DOTALL)
    if "[flight_software]" not in text
] + [(ROOT / "examples" / f"{name}.toml").read_text() for name in ("raw_board", "real_wheel")]


def test_every_key_is_in_the_manual():
    quoted = re.findall(r"`([^`\n]+)`", "".join(PAGES.values()))
    words = set(re.findall(r"\w+", " ".join(quoted)))
    keys = {key for _, table in Bench.tables() for key in table.known_keys()}
    assert keys - words - {"format", "description"} == set()


@pytest.mark.parametrize("text", BENCHES, ids=range(len(BENCHES)))
def test_an_example_fits_its_scenario(text, tmp_path):
    codec = ROOT / "examples" / "vendor_codec.py"
    (tmp_path / "b.toml").write_text(re.sub(r'"[./\w]*vendor_codec.py"', f'"{codec}"', text))
    keys = {"vehicles.hopper.flight_software.rate": 1} if "computers" in text else {}
    is_prox_ops = keys or "spacecraft" in text
    bench = load_bench(tmp_path / "b.toml")
    plan = Plan(load_scenario("prox_ops" if is_prox_ops else "detumble", keys), bench)
    check_capacity(plan)
    assert all(make_codec(bench, link) for link in plan.links.values() if link.terms.codec)


def test_the_example_faults_fit_their_scenario():
    (text,) = re.findall("```toml\n(.*?)```", (ROOT / "docs/faults.md").read_text(), re.DOTALL)
    events = scenario_from({"extends": "detumble", **tomllib.loads(text)}).events
    assert (events["stuck"].value, events["noisy"].link_fault.bit_error_rate) == (1.0, 1e-4)


def test_every_link_in_the_manual_leads_somewhere():
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")]:
        for path, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists(), f"{page.name}: {path}"
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
                names = [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
                assert anchor in names, f"{page.name}: {path}#{anchor}"
