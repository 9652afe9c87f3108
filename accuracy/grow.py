#!/usr/bin/env python3
"""Grow the measured programs the way that applications grow, without changing what they send.

usage: grow.py MEASURED_DIR DEST SEED

Between each retry and its request it puts ordinary plumbing, and it gives the functions ordinary names.
The measured counts still hold, so DEST can be scored with `score.py BINARY measured DEST`.
"""

import random
import shutil
import sys
from pathlib import Path

from plumbing import python, rust

if __name__ == "__main__":
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    suite, chance = Path(sys.argv[2]), random.Random(int(sys.argv[3]))
    shutil.copytree(sys.argv[1], suite)
    language = rust if (suite / "Cargo.toml").exists() else python
    language.grow_suite(suite, chance)
