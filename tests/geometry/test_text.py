import pytest

from rt_sim.core.errors import InputError
from rt_sim.geometry.readers import text

TABLE = "-90,120,1012.5\n0,120,998\n"


def values_of(content):
    return text.Rows.of(text.lines(content.encode())).values.tolist()


@pytest.mark.parametrize(
    ("row", "cell"),
    [
        ("#N/A,0,1012.5", "#N/A"),
        ("#DIV/0!;0;1012,5", "#DIV/0!"),
        ("#¡VALOR!\t0\t1.0125E3", "#¡VALOR!"),
        ("#REF! #REF! #REF!", "#REF!"),
        ("n/a,0,1012.5\n", "n/a"),
        ('"no data",0,1012.5', "no"),
    ],
)
@pytest.mark.parametrize("before", ["", "lat,lon,r\n", TABLE])
def test_a_row_with_a_bad_cell_is_neither_a_title_nor_a_comment(row, cell, before):
    line = before.count("\n") + 1
    with pytest.raises(InputError, match=f"line {line}: '{cell}.* is not a number"):
        values_of(f"{before}{row}\n{TABLE}")


@pytest.mark.parametrize(
    "title", ["Phobos model 2019", "Step,2,deg", "#NOTE! 3 were lost", "# N/A 0 1", "#1,2,3"]
)
def test_titles_and_comments_are_skipped(title):
    assert values_of(f"{title}\n{TABLE}#TODO! 2 more\n") == [-90, 120, 1012.5, 0, 120, 998]
