import json
from pathlib import Path

import numpy as np
import pytest
import trimesh

import rt_sim
from rt_sim.runtime.data_sheet import data_sheet
from tests.devices.rig import block, probe

DEVICES = "vehicles.spacecraft.devices."


def test_it_does_not_depend_on_the_truth():
    truth = {
        "sim.seed": 99,
        "vehicles.spacecraft.position": [900, -2000, 5],
        "vehicles.spacecraft.velocity": [1, 2, 3],
        "vehicles.spacecraft.attitude": [0, 0.6, 0.8, 0],
        "vehicles.spacecraft.angular_velocity": [0.1, 0, 0],
        "vehicles.hopper.latitude": "80 deg",
        DEVICES + "imu.gyro_bias": [1e-3, 0, 0],
        DEVICES + "imu.accel_scale": 1e-3,
        DEVICES + "imu.gyro_misalignment": 1e-3,
        DEVICES + "altimeter.bias": 3,
        DEVICES + "wheel_1.initial_speed": 50,
        "events.broken": {"at": 1, "device": "spacecraft.camera", "fault": "off"},
    }
    nominal, other = (json.dumps(data_sheet(rt_sim.load("prox_ops", o))) for o in ({}, truth))
    assert nominal == other
    assert len(nominal) < 30_000


def test_real_itokawa_is_a_few_hundred_facets_of_the_same_volume(shared):
    shape = {"shape": str(shared("shapes/ItokawaHayabusa.obj")), "shape_units": "km"}
    body = {"central_body": shape | {"density": 1950, "spin_period": "12.132 h"}}
    sim = probe({}, position=[1000, 0, 0], tables=body)
    coarse = data_sheet(sim)["body"]["shape"]
    mesh = trimesh.Trimesh(coarse["vertices"], coarse["facets"], process=False)
    assert 200 < len(mesh.faces) < 800
    assert mesh.volume == pytest.approx(0.0177856011e9, rel=0.005)
    assert np.abs(mesh.face_normals.T @ mesh.area_faces).max() < 1e-6  # So it has no hole.


def test_a_simple_shape_a_point_mass_and_free_space(tmp_path):
    box = data_sheet(probe({}, position=[500, 0, 0], tables=block(tmp_path)))["body"]["shape"]
    assert len(box["facets"]) == 12 and (np.abs(box["vertices"]) == [100, 80, 50]).all()
    point = {"central_body": {"shape": "point", "gm": 3.0, "spin_period": "none"}}
    body = data_sheet(probe({}, position=[500, 0, 0], tables=point))["body"]
    assert (body["gm"], body["shape"]) == (3, None)
    sheet = data_sheet(probe({}))
    assert (sheet["format"], sheet["body"], sheet["sun"], sheet["settings"]) == (1, None, None, {})


def keys_of(table, above=""):
    inner = (keys_of(v, f"{above}{k}.") for k, v in table.items() if isinstance(v, dict))
    return {above + key for key in table}.union(*inner)


def test_every_key_of_format_1_is_still_there():
    released = json.loads(Path(__file__).with_name("data-sheet-1.json").read_text())
    assert keys_of(released) <= keys_of(data_sheet(rt_sim.load("prox_ops")))
