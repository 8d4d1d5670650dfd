"""`neohil fsw`: the reference flight software, alone."""

import os
from pathlib import Path
from typing import Annotated

import typer

from rt_sim.core.errors import InputError, RunError


def fsw(
    address: Annotated[
        str,
        typer.Argument(
            metavar="ADDRESS", help="The testbed: ipc://PATH, tcp://HOST:PORT or a serial port."
        ),
    ],
    dictionary: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help="A run's dictionary.json, for a bench with no handshake."
        ),
    ] = None,
) -> None:
    """Run the reference flight software against a testbed that waits for it."""
    from fsw_bridge.errors import AddressError, LinkError
    from fsw_bridge.protocol import DICTIONARY_VARIABLE
    from fsw_bridge.reference.main import main
    from fsw_bridge.reference.settings import SettingsError

    if dictionary:
        os.environ[DICTIONARY_VARIABLE] = str(dictionary)
    try:
        main(address)
    except (AddressError, SettingsError) as error:
        raise InputError(str(error)) from None
    except LinkError as error:
        raise RunError(str(error)) from None
