"""Where a claim's code runs, and what happens when it hangs, crashes or is interrupted."""
