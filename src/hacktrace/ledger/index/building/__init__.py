"""Adding blocks to an index. The result does not depend on the memory, the workers or the rounds.

Blocks are added in rounds. Every step of a round is a set of tasks that each take one range of
heights, of keys or of rows, and that pass records on through scratch files. The coordinator only
hands out ranges. `pipeline` lists the steps.
"""
