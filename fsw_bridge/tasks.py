"""The tasks that flight software declares, and the ways in which it can report their cost."""

import dataclasses
import math
import re
from typing import Any, Literal

CycleSource = Literal["declared", "measured", "counted"]
"""What an answer's `cycles` holds: cycles, nanoseconds of host CPU time, or instructions."""

MOST_TASKS = 32
"""A STEP has a bit for each."""
STEP_TASK = "step"
"""The name of the work that is outside any declared task. It is more urgent than all of them."""

_NAME = re.compile(r"[A-Za-z][A-Za-z0-9_-]{0,63}")
_LONGEST = 1e9
_ROUNDING = 1e-4
"""How far a period may be from a whole number of steps, as 0.03333 is from one at 30 Hz."""


@dataclasses.dataclass(frozen=True)
class Task:
    name: str
    period: float
    """Seconds between releases: a whole number of the flight software's steps."""
    priority: int = 0
    """A larger one pre-empts a smaller. Equals run in the order of their arrival."""
    deadline: float | None = None
    """Seconds from the arrival of its step. By default, the bench's `budget` of the period."""

    def __post_init__(self) -> None:
        name = self.name
        if not (isinstance(name, str) and _NAME.fullmatch(name)):
            raise ValueError(
                f"{name!r} cannot name a task: start with a letter, and use at most 64 letters, "
                "digits, _ and -"
            )
        if name == STEP_TASK:
            raise ValueError(f"{name!r} stands for work outside any task; choose another name")
        _check_time(name, "period", self.period)
        if self.deadline is not None:
            _check_time(name, "deadline", self.deadline)
        if type(self.priority) is not int or abs(self.priority) >= 2**31:
            raise ValueError(
                f"the priority of the task {name} must be a 32-bit integer, not {self.priority!r}"
            )

    def steps_apart(self, rate: float) -> int:
        """Its period, in steps of flight software that runs at `rate`."""
        steps = self.period * rate
        if not math.isclose(steps, round(steps), rel_tol=_ROUNDING):
            nearest = sorted({max(1, math.floor(steps)), math.ceil(steps)})
            raise ValueError(
                f"the task {self.name} has a period of {self.period:g} s, which is not a whole "
                f"number of steps of {1 / rate:g} s; change flight_software.rate, or make it "
                + " or ".join(f"{count / rate:g} s" for count in nearest)
            )
        return round(steps)

    def to_json(self) -> dict[str, Any]:
        return dataclasses.asdict(self)


def read_tasks(entries: Any, rate: float) -> tuple[Task, ...]:
    """The `tasks` of a READY document. Raises ValueError for any that cannot be scheduled."""
    if not isinstance(entries, list) or not all(isinstance(entry, dict) for entry in entries):
        raise ValueError("`tasks` must be a list of objects, each with a name and a period")
    if len(entries) > MOST_TASKS:
        raise ValueError(f"it declares {len(entries)} tasks, and at most {MOST_TASKS} can be")
    tasks: dict[str, Task] = {}
    for entry in entries:
        name, period = entry.get("name", ""), entry.get("period", 0)
        task = Task(name, period, entry.get("priority", 0), entry.get("deadline"))
        task.steps_apart(rate)
        if tasks.setdefault(task.name, task) is not task:
            raise ValueError(f"it declares the task {task.name} twice")
    return tuple(tasks.values())


def _check_time(task: str, key: str, value: Any) -> None:
    if isinstance(value, bool) or not (isinstance(value, int | float) and 0 < value <= _LONGEST):
        raise ValueError(
            f"the {key} of the task {task} must be a positive number of seconds, not {value!r}"
        )
