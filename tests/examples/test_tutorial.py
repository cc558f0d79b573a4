"""Every block of C or C++ in the tutorial stands in an example, apart from its indentation."""

import re
import sys
from pathlib import Path

root = Path(__file__).resolve().parents[2]
sources = [" ".join(path.read_text().split()) for path in root.glob("examples/**/*.c*")]
blocks = re.findall(r"^```c(?:pp)?\n(.*?)^```", (root / "doc/tutorial.md").read_text(), re.MULTILINE | re.DOTALL)
strays = [block for block in blocks if not any(" ".join(block.split()) in source for source in sources)]
if strays or not blocks:
    sys.exit(f"{len(strays)} of the tutorial's {len(blocks)} blocks are in no example:\n\n" + "\n".join(strays))
