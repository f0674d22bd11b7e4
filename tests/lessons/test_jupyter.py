import nbformat
import pytest
from click.testing import CliRunner

from lpmdp.cli.main import main


def export(folder):
    done = CliRunner().invoke(main, ["lessons", "2", "--jupyter", "--folder", str(folder)])
    assert done.exit_code == 0, done.output
    return done.output


def test_an_export_works_in_a_kernel(tmp_path, monkeypatch):
    pytest.importorskip("ipywidgets")
    nbclient = pytest.importorskip("nbclient")
    monkeypatch.delenv("MPLBACKEND", raising=False)
    export(tmp_path)
    notebook = nbformat.read(tmp_path / "lesson_2_duality.ipynb", as_version=4)

    def edited(old, new):
        (cell,) = [cell for cell in notebook.cells if old in cell.source]
        cell.source = cell.source.replace(old, new)
        assert not cell.metadata.get("jupyter", {}).get("source_hidden")
        return cell

    picture = edited("value=0.5", "value=0.42")
    right = edited("least_constant = None", "least_constant = 4")
    near = edited("tying_discount = None", "tying_discount = 0.41")
    notebook.cells += [asked := nbformat.v4.new_code_cell("print(discount.value); discount.value = 0.85")]
    nbclient.NotebookClient(notebook, timeout=300).execute()

    assert asked.outputs[0].text == "0.42\n"
    slider, figure, programs = (output.data for output in picture.outputs)
    assert "application/vnd.jupyter.widget-view+json" in slider
    assert "image/png" in figure
    assert "17/20" in programs["text/plain"]  # moving the slider drew it again
    assert "Correct" in right.outputs[0].data["text/html"]
    assert "Close" in near.outputs[0].data["text/html"]


def test_an_export_keeps_a_students_work(tmp_path):
    mine = [tmp_path / "lesson_2_duality.ipynb", tmp_path / "lesson_2_duality.py"]
    for path in mine:
        path.write_text("mine")
    assert export(tmp_path).count("out of date") == 1
    assert [path.read_text() for path in mine] == ["mine", "mine"]
    assert len(list(tmp_path.glob("*.py"))) == 8
