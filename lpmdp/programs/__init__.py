"""The problems as CVXPY programs. CVXPY is imported when the first one is asked for."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
