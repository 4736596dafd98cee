"""From the frozen model to the resolved one: names bound, types known, constants folded."""
