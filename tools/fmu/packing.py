"""Makes the archive: the description, the library and the scenario."""

import importlib.metadata
import io
import logging
import math
import os
import shutil
import sys
import tempfile
import tomllib
import zipfile
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

from rt_sim.core.errors import InputError
from rt_sim.runtime.avionics.firmware import compile_c
from rt_sim.runtime.simulation import Simulation
from rt_sim.scenario.loading import scenario_from
from rt_sim.scenario.schema.scenario import Scenario
from tools.fmu.server import SCENARIO_FILE, TEXT_BYTES
from tools.fmu.variables import Interface

_IDENTIFIER = "neohil"
_LIBRARIES = {"darwin": "darwin64/neohil.dylib", "win32": "win64/neohil.dll"}
_LIBRARY = _LIBRARIES.get(sys.platform, "linux64/neohil.so")


def unit_of(scenario: Scenario) -> tuple[bytes, Interface]:
    plant = _without_software(scenario)
    interface = Interface(plant)
    if not interface.commands + interface.samples:
        raise scenario.error("vehicles", "a unit needs a sensor or an actuator, besides cameras")
    files = {
        "modelDescription.xml": _description(Simulation(plant), interface),
        f"binaries/{_LIBRARY}": _library(interface),
        f"resources/{SCENARIO_FILE}": plant.resolved_toml().encode(),
    }
    with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return packed.getvalue(), interface


def _without_software(scenario: Scenario) -> Scenario:
    """The importer takes its place. Checks go too, since they may read its telemetry."""
    table = tomllib.loads(scenario.resolved_toml())
    for owner in (table, *table["vehicles"].values()):
        owner.pop("flight_software", None)
    table.pop("checks", None)
    events = table.get("events", {})
    for name in [n for n, e in events.items() if "device" not in e and not e.get("checkpoint")]:
        logging.getLogger("neohil").warning(f"events.{name} needs flight software, so is left out")
        del events[name]
    return scenario_from(table)


def _description(sim: Simulation, interface: Interface) -> bytes:
    scenario, variables = sim.scenario, interface.variables
    root = Element(
        "fmiModelDescription",
        fmiVersion="2.0",
        modelName=scenario.name,
        guid=interface.guid,
        description="".join(filter(str.isprintable, scenario.description)),
        generationTool=f"neohil {importlib.metadata.version('neohil')}",
    )
    abilities = "needsExecutionTool", "canHandleVariableCommunicationStepSize"
    terms = dict.fromkeys([*abilities, "canNotUseMemoryManagementFunctions"], "true")
    SubElement(root, "CoSimulation", terms, modelIdentifier=_IDENTIFIER)
    if units := sorted({v.unit for v in variables if v.unit and v.type == "Real"}):
        SubElement(root, "UnitDefinitions").extend(Element("Unit", name=unit) for unit in units)
    frames = math.gcd(*(sim.devices[port.device].period_ticks for port in interface.samples))
    step, stop = (repr(n / scenario.sim.rate) for n in (frames or 1, sim.total_frames))
    SubElement(root, "DefaultExperiment", startTime="0", stopTime=stop, stepSize=step)

    listed = SubElement(root, "ModelVariables")
    log = variables[0]._replace(name="log", type="String", meaning="A folder for run.h5, if wanted")
    for place, (name, causality, kind, unit, meaning) in enumerate([*variables, log]):
        terms = {"name": name, "valueReference": str(place), "description": meaning}
        variability = "fixed" if causality == "parameter" else "discrete"
        entry = SubElement(
            listed, "ScalarVariable", terms, causality=causality, variability=variability
        )
        value = SubElement(entry, kind, {"unit": unit} if unit and kind == "Real" else {})
        if causality != "output":
            value.set("start", {"seed": "-1", "log": ""}.get(name, "0"))
    structure = SubElement(root, "ModelStructure")
    outputs = [str(k) for k, v in enumerate(variables, 1) if v.causality == "output"]
    # No output follows an input within a step, so an importer finds no algebraic loop.
    for part in ("Outputs", "InitialUnknowns") if outputs else ():
        SubElement(structure, part).extend(
            Element("Unknown", index=index, dependencies="") for index in outputs
        )
    ElementTree.indent(root)
    return bytes(ElementTree.tostring(root, "utf-8", xml_declaration=True))


def _library(interface: Interface) -> bytes:
    if not shutil.which("cc"):
        raise InputError("a unit's library is built with cc; install a C compiler, such as gcc")
    python = "".join(f"\\{byte:03o}" for byte in os.fsencode(sys.executable))
    terms = {"COUNT": len(interface.variables), "GUID": f'"{interface.guid}"'}
    terms |= {"TEXT_BYTES": TEXT_BYTES, "PYTHON": f'"{python}"'}
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "unit.h").write_text("".join(f"#define {k} {v}\n" for k, v in terms.items()))
        library, source = Path(folder, Path(_LIBRARY).name), Path(__file__).with_name("unit.c")
        words = ["cc", "-O2", "-shared", "-fPIC", f"-I{folder}", str(source), "-o", str(library)]
        if complaint := compile_c(words):
            raise InputError(f"cc could not build the unit's library:\n{complaint}")
        return library.read_bytes()
