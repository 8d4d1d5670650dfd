"""python -m fsw_bridge.reference [ADDRESS]"""

import os
import sys

# The matrices are tiny, and threads of linear algebra would only take cores from the testbed.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

from fsw_bridge.errors import AddressError, LinkError
from fsw_bridge.reference.main import main
from fsw_bridge.reference.settings import SettingsError

try:
    main(*sys.argv[1:2])
except (LinkError, SettingsError) as error:
    print(f"flight software: {error}", file=sys.stderr)
    sys.exit(2 if isinstance(error, AddressError | SettingsError) else 3)
except KeyboardInterrupt:
    sys.exit(130)
