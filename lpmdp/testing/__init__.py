"""Tests other people's solvers against exact answers. The public names are listed in ``__init__.pyi``."""

from importlib.util import find_spec

import lazy_loader

from lpmdp.errors import require

# Found and not imported: every worker process passes through here, and needs none of them.
for _module in ("hypothesis", "pytest", "cloudpickle", "psutil"):
    try:
        _present = find_spec(_module) is not None
    except (ImportError, ValueError):
        _present = False
    if not _present:
        require(_module, "testing")

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
