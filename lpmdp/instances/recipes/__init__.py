"""Models and problems, each built from named draws and valid whatever those are."""

from lpmdp.instances.horizons import effective_horizon as time_scale  # noqa: F401
