import subprocess
import sys

import pytest

import lpmdp


@pytest.mark.parametrize("name", lpmdp.__all__)
def test_every_public_name_loads_and_is_documented(name):
    assert getattr(lpmdp, name).__doc__


@pytest.mark.parametrize(
    "code",
    [
        "import lpmdp; lpmdp.QREPS(lpmdp.MDP([[[1]]], [[0]], 0.5))",
        "from lpmdp.cli.main import main; main(['--help'], standalone_mode=False)",
    ],
)
def test_starting_loads_no_heavy_library(code):
    check = "; import sys; assert not {'cvxpy', 'numba', 'matplotlib', 'flint', 'pyarrow'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code + check], check=True, capture_output=True)
