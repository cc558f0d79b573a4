"""Usage: test_man.py HEDDLE PAGE GROFF. The man page shows each line of the command's help as it is."""

import subprocess
import sys

from pages import commands, help_of

heddle, page, groff = sys.argv[1:]
rendered = subprocess.run([groff, "-man", "-ww", "-Tascii", "-P-cbou", "-rLL=999n", page], capture_output=True,
                          text=True, check=True)
shown = " ".join(rendered.stdout.split())
texts = [help_of(heddle), *(help_of(heddle, command) for command in commands(heddle))]
lines = [line for text in texts for line in text.splitlines() if not line.endswith(":") and "--help` lists" not in line]
lost = [line for line in lines if " ".join(line.replace("`", "").split()) not in shown]
if lost or rendered.stderr or not lines:
    sys.exit(rendered.stderr + "\n".join(["The man page lacks:", *lost]))
