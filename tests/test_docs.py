"""Runs the code blocks of the README and the manual, a page at a time, in an empty folder.

A block whose first line is ``# file: NAME`` is saved under that name. A shell line may end in ``# exit N``.
"""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```", re.MULTILINE | re.DOTALL)


def run(command, folder, status=0):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run(
        command, shell=True, cwd=folder, env=os.environ | {"PATH": path}, capture_output=True, text=True
    )
    assert done.returncode == status, f"{command}\n{done.stdout}\n{done.stderr}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_code_blocks_run(page, tmp_path):
    script = []
    for language, code in BLOCK.findall(page.read_text(encoding="utf-8")):
        if named := re.match(r"# file: (\S+)\n", code):
            (tmp_path / named[1]).write_text(code[named.end() :], encoding="utf-8")
        elif language == "python":
            script.append(code)
        elif language == "sh" and "pip install" not in code:  # .ci/run does the installs
            if any("save(" in block for block in script):  # the command may read what was saved
                run_python(script, tmp_path)
            for line in filter(str.strip, code.replace("\\\n", " ").splitlines()):
                status = re.search(r"# exit (\d)$", line)
                run(line, tmp_path, int(status[1]) if status else 0)
    run_python(script, tmp_path)


def run_python(script, folder):
    (folder / "page.py").write_text("\n".join(script), encoding="utf-8")
    run("python page.py", folder)


@pytest.mark.parametrize("page", [*PAGES, ROOT / "verification/README.md"], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = BLOCK.sub("", page.read_text(encoding="utf-8"))
    targets = re.findall(r"\]\((?!https?:)([^)#\s]+)[^)]*\)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []
