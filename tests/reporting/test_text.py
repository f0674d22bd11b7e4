import io

import pytest
from rich.console import Console

from lpmdp.reporting.text import csv_cell, latex, terminal


def test_the_terminal_reads_no_markup_or_control_character():
    console = Console(file=io.StringIO(), force_terminal=True)
    console.print(terminal("[red]a[/] :smile: \x1b[2J\u202e\n東"))
    assert console.file.getvalue() == "[red]a[/] :smile: \\x1b[2J\\u202e\\n東\n"


def test_latex_reads_no_command():
    assert (
        latex(r"\input{a_b} 5% ^^")
        == r"\textbackslash{}input\{a\_b\} 5\% \textasciicircum{}\textasciicircum{}"
    )


@pytest.mark.parametrize(
    ("label", "cell"),
    [("=A1", "'=A1"), (" @x", "' @x"), ("-1+2", "'-1+2"), ("\t=1", r"\t=1"), ("-3", "-3"), ("a", "a")],
)
def test_a_spreadsheet_runs_no_formula(label, cell):
    assert csv_cell(label) == cell
