"""Usage: test_text.py HEDDLE [STARPU_INCLUDE_FOLDER...]. The manual's code, names and links are those of this tree."""

import re
import sys
import unittest
from collections.abc import Callable, Iterable
from pathlib import Path

from pages import FENCED, PAGES, ROOT, blocks, commands, help_of, script

HEDDLE, *STARPU = sys.argv[1:]
FOLDERS = [path for path in ROOT.iterdir() if path.is_dir() and not path.name.startswith((".", "build"))]
SOURCES = {path: " ".join(path.read_text(errors="replace").split())
           for path in [ROOT / "CMakeLists.txt", *(path for folder in FOLDERS for path in folder.rglob("*"))]
           if path.is_file() and path.suffix not in (".md", ".pyc")}
WORDS = set(re.findall(r"\w+", " ".join(SOURCES.values())))


def prose(page: Path) -> str:
    return FENCED.sub("", page.read_text())


def anchors(page: Path) -> set[str]:
    titles = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles}


def links(page: Path) -> list[tuple[Path, str]]:
    found = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page))
    return [((page.parent / path).resolve() if path else page, anchor) for path, anchor in found]


def untested_code(page: Path) -> Iterable[str]:
    tested = [text for path, text in SOURCES.items() if path.relative_to(ROOT).parts[0] in ("examples", "tests")]
    for language, use, text in blocks(page):
        if use:
            is_tested = use == "run" or script(page).count(use) > 1
        else:
            is_tested = language in ("sh", "text") or any(" ".join(text.split()) in source for source in tested)
        if not is_tested:
            yield text


def unknown_names(page: Path) -> Iterable[str]:
    return set(re.findall(r"\b(?:heddle|HEDDLE)_\w*[^\W_]\b", page.read_text())) - WORDS


def unknown_paths(page: Path) -> Iterable[str]:
    paths = re.findall(rf"(?<![\w/.-])(?:{'|'.join(folder.name for folder in FOLDERS)})/[\w/.-]*\w", page.read_text())
    return [path for path in paths if not (ROOT / path).exists()]


def unknown_options(page: Path) -> Iterable[str]:
    for command, rest in re.findall(r"(?:`|^ *|\$ |&& |bin/)heddle ([a-z][a-z-]+)([^`#&\n]*)", page.read_text(), re.M):
        known = re.findall(r"[\w-]+", help_of(HEDDLE, command))
        words = [command, *re.findall(r"--[\w-]+", rest.partition(" -- ")[0])]
        yield from (f"heddle {command}: {word}" for word in words if word not in [*known, "--help"])


def broken_links(page: Path) -> Iterable[str]:
    return [f"{path}#{anchor}" for path, anchor in links(page)
            if not path.exists() or (anchor and anchor not in anchors(path))]


class Manual(unittest.TestCase):
    def assert_no(self, faults: Callable[[Path], Iterable[str]]) -> None:
        found = [f"{page.name}: {fault}" for page in PAGES for fault in faults(page)]
        self.assertFalse(found, "\n" + "\n".join(found))

    def test_code_is_run_or_stands_in_a_tested_file(self) -> None:
        self.assert_no(untested_code)

    def test_names_exist(self) -> None:
        self.assert_no(unknown_names)

    def test_paths_exist(self) -> None:
        self.assert_no(unknown_paths)

    def test_commands_take_their_options(self) -> None:
        self.assert_no(unknown_options)

    def test_links_lead_somewhere(self) -> None:
        self.assert_no(broken_links)

    def test_the_readme_links_every_page(self) -> None:
        self.assertEqual(set(PAGES[1:]) - {path for path, _ in links(PAGES[0])}, set())

    def test_every_setting_and_command_is_listed(self) -> None:
        settings = re.findall(r"^  (HEDDLE_\w+)=", help_of(HEDDLE), re.MULTILINE)
        for page, names in ("settings", settings), ("commands", [f"heddle {name}" for name in commands(HEDDLE)]):
            text = (ROOT / f"doc/reference/{page}.md").read_text()
            self.assertTrue(names)
            self.assertEqual([name for name in names if f"`{name}`" not in text], [])

    @unittest.skipUnless(STARPU, "it needs the headers of StarPU with MPI")
    def test_starpu_has_the_names_that_it_is_said_to_have(self) -> None:
        headers = " ".join(path.read_text() for folder in STARPU for path in Path(folder).glob("starpu*.h"))
        api, _, _ = (ROOT / "doc/how-to/starpu.md").read_text().partition("## Settings and tools")
        named = set(re.findall(r"\b(?:starpu|STARPU)_\w+", api))
        self.assertTrue(named)
        self.assertEqual(named - set(re.findall(r"\w+", headers)), set())


unittest.main(argv=sys.argv[:1])
