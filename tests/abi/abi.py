#!/usr/bin/env python3
"""Usage: abi.py check|renew BUILD

Compares the ABI with the baseline of the last release, or makes that anew. Symbols, versions and sonames are read from
the libraries. Types, prototypes and constants are read from a probe of the headers, and so do not vary with the build.
"""

import copy
import platform
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from xml.etree.ElementTree import Element, fromstring, tostring

BASELINE = Path(__file__).resolve().with_name("baseline")
INCLUDE = BASELINE.parents[2] / "include"
LIBRARIES = ("libheddle", "libheddle-discover", "libheddle-linalg", "libheddle-mpi")

# Each crosses the API with its size, or belongs to the library, which hands it out by pointer.
GROWING = {"heddle_" + name for name in """
    call_desc config counters discover_desc graph_info kernel_desc linalg_desc link_info mpi_config mpi_counters
    overflow_counters plain_desc simulation_desc store_query sweep_desc task_desc view worker_info
    card claim cost_query estimate host host_gpu outsider stored_link sweep_result""".split()}


def output(*command: str | Path, text: str = "") -> str:
    return subprocess.run(command, input=text, stdout=subprocess.PIPE, text=True, check=True).stdout


def describe(library: Path) -> Element:
    return fromstring(output("abidw", "--no-corpus-path", "--no-comp-dir-path", "--no-show-locs", "--no-elf-needed",
                             "--type-id-style", "hash", library))


def describe_library(path: Path) -> Element:
    with tempfile.TemporaryDirectory() as folder:
        output("strip", "-o", Path(folder, "stripped.so"), path)
        return describe(Path(folder, "stripped.so"))


def describe_headers(include: Path) -> Element:
    """The probe has a variable for each type, function and number."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "mpi.h").write_text("typedef struct any_mpi *MPI_Comm;\n")
        gcc = ("gcc", "-std=c11", f"-I{include}", f"-I{folder}", "-x", "c", "-")
        source = "".join(f"#include <heddle/{path.name}>\n" for path in sorted(include.glob("heddle/*.h")))
        code = output(*gcc, "-E", "-P", text=source)
        macros = re.findall(r"(?m)^#define (HEDDLE_\w+) \(?-?\d", output(*gcc, "-E", "-dM", text=source))
        # An enum each, since libabigail overlooks a change to an enumerator whose value another has too.
        for name in sorted({*re.findall(r"\bHEDDLE_\w+", code), *macros}):
            source += f"enum enum_of_{name} {{ value_of_{name} = (long){name} }} number_{name};\n"
        for name in sorted(set(re.findall(r"\bheddle_\w+", code))):
            source += f"__typeof__({name}) *type_of_{name};\n"
        output(*gcc, "-g", "-shared", "-fPIC", "-o", Path(folder, "probe.so"), text=source)
        return describe(Path(folder, "probe.so"))


def drop_fields(struct: Element, offset: int) -> bool:
    """Removes the fields from that bit on, and says whether there were any."""
    fields = [field for field in struct.findall("data-member") if int(field.attrib["layout-offset-in-bits"]) >= offset]
    for field in fields:
        struct.remove(field)
    return bool(fields)


def undo_growth(old: Element, new: Element) -> None:
    """Takes out what a release may add. libabigail's own suppressions would hide any other change to the same struct.

    A field in an old struct's tail padding stays in: old programs pass that padding, and need not have zeroed it.
    So a field named unused_ may fill it.
    """
    structs = {struct.attrib["name"]: struct for struct in new.iterfind(".//class-decl[data-member]")}
    for before in old.findall(".//class-decl[data-member]"):
        name, size, last = before.attrib["name"], before.attrib["size-in-bits"], before.findall("data-member")[-1]
        if name not in structs:
            continue
        if name in GROWING and all(field[0].get("name") != "unused_" for field in before.findall("data-member")):
            structs[name][:] = [child for child in structs[name] if child.find("var-decl[@name='unused_']") is None]
        if last[0].get("name") == "reserved":
            for struct in before, structs[name]:
                drop_fields(struct, int(last.attrib["layout-offset-in-bits"]))
        elif name in GROWING and drop_fields(structs[name], int(size)):
            structs[name].set("size-in-bits", size)

    known = {enumerator.get("name") for enumerator in old.iter("enumerator")}
    for enum in new.iter("enum-decl"):
        enum[:] = [child for child in enum if child.tag != "enumerator" or child.get("name") in known]


def differences(old: Element, new: Element) -> str:
    """What breaks programs that were built for `old`; empty if nothing does."""
    old, new = copy.deepcopy(old), copy.deepcopy(new)
    undo_growth(old, new)
    with tempfile.TemporaryDirectory() as folder:
        paths = Path(folder, "old.abi"), Path(folder, "new.abi")
        for path, abi in zip(paths, (old, new)):
            path.write_bytes(tostring(abi))
        result = subprocess.run(["abidiff", "--no-default-suppression", "--no-added-syms", "--harmless", *paths],
                                stdout=subprocess.PIPE, text=True, check=False)
    return f"{result.stdout}abidiff exits with {result.returncode}.\n" if result.returncode else ""


def misplaced(old: Element, new: Element, node: str) -> str:
    """Names the new symbols that are not in this release's node."""
    known = {symbol.get("name") for symbol in old.iter("elf-symbol")}
    return "".join(f"{symbol.get('name')} is new: name it in the node {node} of cmake/symbols.map.\n"
                   for symbol in new.iter("elf-symbol")
                   if symbol.get("name") not in known and symbol.get("version") != node)


def check(abis: dict[str, Element]) -> str:
    release = re.findall(r'#define HEDDLE_VERSION "(\d+\.\d+)', (INCLUDE / "heddle/heddle.h").read_text())[0]
    faults = ""
    for name, new in abis.items():
        old = fromstring((BASELINE / f"{name}.abi").read_text())
        found = differences(old, new) + (misplaced(old, new, f"HEDDLE_{release}") if name in LIBRARIES else "")
        print(f"{name}: {'BROKEN' if found else 'compatible'}")
        faults += found
    return faults


def require_tools() -> None:
    if platform.machine() != "x86_64" or not shutil.which("abidw"):
        print("skipped: it needs x86-64 and abigail-tools")
        sys.exit(77)


def main() -> None:
    if len(sys.argv) != 3 or sys.argv[1] not in ("check", "renew"):
        sys.exit(__doc__)
    require_tools()
    abis = {name: describe_library(Path(sys.argv[2], "lib", f"{name}.so")) for name in LIBRARIES}
    abis["headers"] = describe_headers(INCLUDE)
    if sys.argv[1] == "renew":
        for name, abi in abis.items():
            (BASELINE / f"{name}.abi").write_bytes(tostring(abi) + b"\n")
    elif faults := check(abis):
        sys.exit(faults + "A release may add functions, constants, and fields past the old size of a growing struct.")


if __name__ == "__main__":
    main()
