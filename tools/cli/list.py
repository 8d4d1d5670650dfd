"""`neohil list`: what ships."""

from typing import Any

from tools.cli import output

_HEADINGS = {
    "scenarios": "Scenarios, for neohil run NAME",
    "lessons": "Lessons, for neohil console NAME",
    "campaigns": "Campaigns, for neohil campaign NAME",
    "benches": "Benches, for --bench NAME",
    "bodies": 'Bodies, for extends = "NAME" in [central_body]',
    "soils": 'Soils, for extends = "NAME" in [soils.NAME]',
    "vehicles": 'Vehicles, for extends = "NAME" in a vehicle',
    "hardware": 'Hardware, for extends = "NAME" in a device',
    "processors": 'Processors, for extends = "NAME" in a bench\'s [processor]',
    "devices": 'Device types, for type = "NAME"',
}


def list_shipped(json: output.Json = False) -> None:
    """List the scenarios, lessons, campaigns, benches, parts and device types that ship."""
    from rt_sim.scenario.toml_files import SHELVES, read_toml, shipped

    found = {
        shelf: [
            {"name": name, "description": read_toml(path).get("description", ""), "file": path}
            for name, path in shipped(shelf).items()
        ]
        for shelf in SHELVES
    }
    found["devices"] = _device_types()
    if json:
        output.print_json(found)
        return
    for index, (shelf, entries) in enumerate(found.items()):
        if entries:
            output.say(("\n" if index else "") + _HEADINGS[shelf])
            output.say_table([(entry["name"], entry["description"]) for entry in entries], "  ")


def _device_types() -> list[dict[str, object]]:
    from rt_sim.scenario import plugins

    entries: list[dict[str, object]] = []
    for name in plugins.installed(plugins.DEVICES):
        try:
            kind = plugins.device_kind(name)
            description, keys = plugins.summary(kind), _keys_of(kind)
        except ValueError as error:
            description, keys = str(error), []
        entries.append({"name": name, "description": description, "keys": keys})
    return entries


def _keys_of(kind: Any) -> list[str]:
    """Beyond those that every device has."""
    ties = {"tether": kind.reels or kind.cuts, "payload": kind.latches, "link": kind.joints}
    return [*kind.Parameters.fields, *(key for key, has in ties.items() if has)]
