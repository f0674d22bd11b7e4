"""Numbers that never round, and enough of NumPy to run ordinary array code on them.

``Number`` is the interface. A ``Real`` is a rational or a ball, and a ``Symbol`` stands for many numbers at
once. An ``Array`` holds either kind.
"""
