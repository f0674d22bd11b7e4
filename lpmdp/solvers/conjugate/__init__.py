"""Our own route for any penalty under any criterion. It knows only ``mdp.flow`` and the terms' formulas."""
