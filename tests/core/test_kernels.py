import os
import subprocess
import sys

import numpy as np
import pytest
from numba.core.errors import NumbaError, NumbaRuntimeError

from rt_sim.core import jobs
from rt_sim.core.jobs import call_address, job
from rt_sim.core.kernel import kernel
from rt_sim.core.records import Int32, Record, field
from rt_sim.core.tables import Bundle, Table
from rt_sim.core.vectors import Mat3, Quat, Vec3
from rt_sim.maths.linear import as_mat3, as_vec3


class Tag(Record):
    on: bool = field("", "A flag")
    number: Int32 = field("", "A narrow integer", 7)


class Ball(Record):
    tag: Tag = field("", "A record in a record")
    mass: float = field("kg", "Its mass", 2.0)
    place: Vec3 = field("m", "Where it is")
    turn: Quat = field("", "How it is turned")
    inertia: Mat3 = field("kg*m^2", "Its inertia")


class Inner(Bundle):
    grid: Table[float]
    points: Table[Vec3]


class Outer(Bundle):
    balls: Table[Ball]
    first: Ball
    inner: Inner


def shuffle(outer):
    for i in range(len(outer.balls)):
        ball = outer.balls[i]
        ball.place += 2 * outer.inner.points[i] - ball.inertia @ ball.place / ball.mass
        ball.inertia = -(ball.inertia @ ball.inertia) * 0.5 + ball.inertia
        ball.turn = (1, 2, 3, outer.inner.grid[i])
        ball.tag.on = ball.place @ ball.place > 0.0
        ball.tag.number += i
        outer.inner.points[i] = -ball.place
    outer.balls[0] = outer.first


def example():
    rng = np.random.default_rng(1)
    balls = [
        Ball(place=as_vec3(rng.normal(size=3)), inertia=as_mat3(rng.normal(size=(3, 3))))
        for _ in range(3)
    ]
    inner = Inner(
        grid=Table(float, rng.normal(size=3)), points=Table(Vec3, rng.normal(size=(3, 3)))
    )
    return Outer(balls=Table.of(Ball, balls), first=Ball(mass=5.0), inner=inner).packed()


def test_records_behave_alike_compiled_and_in_python():
    (compiled, compiled_bytes), (plain, plain_bytes) = example(), example()
    place, inertia = np.array(plain.balls[2].place), np.array(plain.balls[2].inertia)
    expected = place + 2 * plain.inner.points.array[2] - inertia @ place / 2.0
    kernel(shuffle)(compiled)
    shuffle(plain)
    assert np.array_equal(compiled_bytes, plain_bytes)
    assert compiled.balls[2].place == pytest.approx(expected)
    assert np.allclose(compiled.balls[2].inertia, inertia - inertia @ inertia / 2)
    assert (compiled.balls[0].mass, compiled.balls[2].tag.number) == (5.0, 9)


def test_a_misspelt_field_is_an_error():
    with pytest.raises(AttributeError, match="no field 'mas'"):
        Ball().mas = 1.0


def test_a_frame_kernel_cannot_allocate():
    with pytest.raises((NumbaError, NumbaRuntimeError), match="NRT"):
        kernel(lambda n: np.zeros(n).sum())(3)


@job
def scaled_place(ball: Ball, k: float) -> Vec3:
    if k < 0.0:
        raise ValueError("negative")
    return ball.place * k


@kernel
def call_job(ball, k):
    return scaled_place(ball, k).y


def test_a_job_links_on_first_use_and_its_exception_reaches_python():
    assert call_job(Ball(place=(1, 2, 3)), 2.5) == 5.0
    with pytest.raises(ValueError, match="negative"):
        call_job(Ball(), -1.0)


def double_mass(ball):
    ball.mass *= 2.0


@kernel
def call_at(address, ball):
    call_address(address, (ball,))


def test_compiled_and_python_functions_are_called_by_address():
    ball = Ball()
    compiled, _ = jobs.compiled_address(double_mass, [Ball])
    plain, _keep = jobs.python_address(lambda: double_mass(ball))
    call_at(compiled, ball)
    call_at(plain, ball)
    assert ball.mass == 8.0
    broken, _keep = jobs.python_address(lambda: 1 / 0)
    with pytest.raises(jobs.PythonJobError):
        call_at(broken, ball)
    assert isinstance(jobs.take_error(), ZeroDivisionError)


def test_the_cache_is_hit_and_never_runs_a_stale_callee(tmp_path):
    header = "from rt_sim.core.kernel import kernel\n"
    (tmp_path / "caller.py").write_text(
        header + "from callee import g\n@kernel\ndef f():\n    return g()\n"
        "print(f(), sum(f.for_python.stats.cache_hits.values()))"
    )

    def run(value):
        (tmp_path / "callee.py").write_text(header + f"@kernel\ndef g():\n    return {value}\n")
        environment = {**os.environ, "NEOHIL_CACHE": str(tmp_path / "cache")}
        command = [sys.executable, "-B", tmp_path / "caller.py"]
        return subprocess.check_output(command, env=environment, text=True).split()

    assert [run(1), run(1), run(2)] == [["1", "0"], ["1", "1"], ["2", "0"]]
    for entry in (tmp_path / "cache" / "kernels").iterdir():
        entry.write_bytes(b"damaged")
    assert run(2) == ["2", "0"]


@job
def first_and_count(points: Table[Vec3]) -> tuple[Vec3, int]:
    return points[0], len(points)


def test_a_job_takes_a_table_and_returns_a_tuple():
    points = Table.of(Vec3, [Vec3(1.0, 2.0, 3.0), Vec3(4.0, 5.0, 6.0)])
    assert kernel(lambda table: first_and_count(table))(points) == ((1, 2, 3), 2)


def test_a_file_edited_while_a_process_runs_leaves_no_stale_code_in_the_cache(tmp_path):
    source = "from rt_sim.core.kernel import kernel\n@kernel\ndef g():\n    return {}\n"
    (tmp_path / "callee.py").write_text(source.format(1))
    edit = f"import callee; open('callee.py', 'w').write({source.format(22)!r}); print(callee.g())"
    reload = "import importlib; print(importlib.reload(callee).g())"
    environment = {**os.environ, "NEOHIL_CACHE": str(tmp_path / "cache")}
    printed = [
        subprocess.check_output(
            [sys.executable, "-Bc", code], env=environment, cwd=tmp_path
        ).split()
        for code in (f"{edit}; {reload}", "import callee; print(callee.g())")
    ]
    assert printed == [[b"1", b"22"], [b"22"]]
