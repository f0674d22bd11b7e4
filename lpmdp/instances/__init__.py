"""Named models, and families of random and hard ones."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach(__name__, submodules=["draws", "families", "models"])
