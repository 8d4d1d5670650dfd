"""The reference flight software's main loop. See docs/flight-software.md."""

from fsw_bridge.client import connect
from fsw_bridge.reference.mission import GROUND_COMMANDS, TELEMETRY, Mission


def main(address: str | None = None) -> None:
    """Fly until the run ends. Raises LinkError, or SettingsError for a scenario it cannot fly."""
    with connect(address) as testbed:
        mission = Mission(testbed.data_sheet)
        for name, fields in TELEMETRY.items():
            testbed.declare_telemetry(name, **fields)
        for name, fields in GROUND_COMMANDS.items():
            testbed.declare_ground_command(name, **fields)
        for step in testbed.steps():
            mission.step(step)
