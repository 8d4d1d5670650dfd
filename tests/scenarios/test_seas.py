"""The scenarios after the SEAS paper pass their own checks."""

import json

import pytest

from tests.conftest import some_slow
from tools.cli.main import execute


def passes(name, folder, capfd, *settings):
    options = [word for setting in settings for word in ("--set", setting)]
    status = execute(["run", name, "--out", str(folder), "--no-report", "--json", *options])
    checks = json.loads(capfd.readouterr().out)["checks"]
    assert [check["name"] for check in checks if not check["passed"]] == []
    return status == 0 and len(checks) > 1


@pytest.mark.parametrize(
    "name", some_slow(["approach", "eros_orbits", "mmsev", "tether_eva"], "mmsev")
)
def test_as_shipped(name, tmp_path, capfd):
    assert passes(name, tmp_path, capfd)


def test_the_orbits_of_the_real_eros(shared, tmp_path, capfd):
    shape = f"central_body.shape={shared('shapes/eros007790.tab')}"
    assert passes("eros_orbits", tmp_path, capfd, shape)


@pytest.mark.validate
@pytest.mark.parametrize("seed", range(2, 6))
@pytest.mark.parametrize("name", ["approach", "mmsev"])
def test_with_other_noise_and_the_other_allocation(name, seed, tmp_path, capfd):
    method = "pseudo_inverse" if seed % 2 else "least_squares"
    assert passes(
        name, tmp_path, capfd, f"sim.seed={seed}", f"flight_software.settings.allocation={method}"
    )
