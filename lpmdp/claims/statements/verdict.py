"""What can be said of a claim. Sampling never proves one."""

from enum import StrEnum


class Verdict(StrEnum):
    """``HELD``: nothing tried broke the claim. ``INCONCLUSIVE``: numerical error leaves it open."""

    HELD = "held"
    REFUTED = "refuted"
    INCONCLUSIVE = "inconclusive"
    NOT_APPLICABLE = "not-applicable"
