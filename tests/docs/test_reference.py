"""Usage: test_reference.py DOXYGEN, in the build's doc folder. The reference has every public function, with its text."""

import re
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

subprocess.run(sys.argv[1], check=True)
texts: dict[tuple[str, str], str] = {}
for path in Path("xml").glob("*.xml"):
    for member in ElementTree.parse(path).iterfind(".//memberdef[@kind='function'][@prot='public']"):
        if "=delete" not in member.findtext("argsstring", ""):
            name = member.findtext("qualifiedname", member.findtext("name", ""))
            text = "".join(word for part in member if part.tag.endswith("description") for word in part.itertext())
            texts[name, member.findtext("argsstring", "")] = text.strip()

headers = "".join(path.read_text() for path in Path(__file__).resolve().parents[2].glob("include/heddle/*.h"))
declared = re.findall(r"^(?:HEDDLE_API|static inline) [^(]*\b(\w+)(?<!_sized)(?<!_)\(", headers, re.MULTILINE)
documented = {name for (name, _), text in texts.items() if text}
missing = {name for (name, _), text in texts.items() if not text} | set(declared) - documented
if missing or not declared:
    sys.exit(f"Of {len(declared)} functions, these have no comment of their own: {', '.join(sorted(missing))}")
