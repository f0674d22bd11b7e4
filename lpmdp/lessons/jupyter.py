"""A lesson as a Jupyter notebook."""

import ast
import subprocess
import sys
from pathlib import Path
from typing import Any

from lpmdp.errors import LpmdpError, require


def export(lesson: Path) -> str:
    """marimo's own export, with the cells joined that must run together.

    Jupyter runs one cell at a time. So an answer is joined to its checker, and controls to their pictures.
    """
    require("nbformat", "lessons")
    import nbformat

    command = [sys.executable, "-m", "marimo", "export", "ipynb", "--no-sandbox", "--sort", "top-down"]
    done = subprocess.run([*command, str(lesson.resolve())], capture_output=True)
    if done.returncode:
        raise LpmdpError(f"marimo could not export {lesson}: {done.stderr.decode(errors='replace').strip()}")
    notebook = nbformat.reads(done.stdout.decode(), as_version=4)
    cells = notebook.cells[:1]
    for cell in notebook.cells[1:]:
        last = cells[-1]
        if last.cell_type == cell.cell_type == "code" and _last_call(cell) in ("checkers", "check", "show"):
            last.source += "\n\n" + cell.source
            last.metadata = {}  # which would hide the code
        else:
            cells.append(cell)
    notebook.cells = cells
    notebook.metadata.kernelspec = {"name": "python3", "display_name": "Python 3", "language": "python"}
    return nbformat.writes(notebook)


def _last_call(cell: Any) -> str:
    """The function that a cell ends by calling, or that function's module."""
    try:
        statements = ast.parse(cell.source).body
    except SyntaxError:  # a student's unfinished work is exported as it is
        return ""
    match statements:
        case [*_, ast.Expr(ast.Call(ast.Name(name) | ast.Attribute(ast.Name(name))))]:
            return name
    return ""
