"""All in which POSIX and Windows differ for the runtime. The two modules have the same names.

A *handle* is the number by which a child knows what it inherits. On POSIX it is the descriptor.
"""

import sys

if sys.platform == "win32":
    from rt_sim.runtime.system import windows as system
else:
    from rt_sim.runtime.system import posix as system

__all__ = ["system"]
