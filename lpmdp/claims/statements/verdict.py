"""What can be said of a claim. Sampling never proves one."""

from enum import StrEnum


class Verdict(StrEnum):
    """``HELD`` means that nothing tried broke the claim. Numerical doubt is ``INCONCLUSIVE``."""

    HELD = "held"
    REFUTED = "refuted"
    INCONCLUSIVE = "inconclusive"
    NOT_APPLICABLE = "not-applicable"
