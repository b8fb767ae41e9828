"""The licences of everything that the application bundles."""

import re
import shutil
import subprocess
import sysconfig
from collections.abc import Iterable, Iterator
from importlib import metadata
from pathlib import Path

_LICENCE_FILE = re.compile(r"licen[cs]e|copying|notice", re.IGNORECASE)


def third_party_licences(bundled_files: Iterable[str]) -> str:
    files = {Path(file) for file in bundled_files if file}
    sections = [*_python(), *_libraries(files), *_system_libraries(files)]
    return "".join(f"{title}\n{'=' * len(title)}\n\n{text}\n\n\n" for title, text in sections)


def _python() -> Iterator[tuple[str, str]]:
    for folder in (sysconfig.get_path("stdlib"), sysconfig.get_config_var("installed_base")):
        if (file := Path(folder, "LICENSE.txt")).exists():
            yield "Python", _text(file)


def _libraries(bundled: set[Path]) -> Iterator[tuple[str, str]]:
    for library in sorted(metadata.distributions(), key=lambda each: each.name.lower()):
        files = [Path(file.locate()) for file in library.files or ()]
        if bundled.isdisjoint(files):
            continue
        stated = library.metadata.get("License-Expression") or library.metadata.get("License", "")
        texts = [_text(file) for file in files if _is_licence(file)]
        yield f"{library.name} {library.version}", "\n\n".join([stated, *texts])


def _system_libraries(bundled: set[Path]) -> Iterator[tuple[str, str]]:
    names = [f"*/{file.name}" for file in bundled if file.parts[1:2] in (("lib",), ("usr",))]
    if not (names and shutil.which("dpkg-query")):
        return
    owners = subprocess.run(["dpkg-query", "--search", *names], capture_output=True, text=True)
    for package in sorted({line.partition(":")[0] for line in owners.stdout.splitlines()}):
        if (file := Path("/usr/share/doc", package, "copyright")).exists():
            yield package, _text(file)
    # Qt's wheels and Debian's notices name these without holding them.
    for name in ("LGPL-2.1", "LGPL-3", "GPL-3"):
        yield name, _text(Path("/usr/share/common-licenses", name))


def _is_licence(file: Path) -> bool:
    return bool(_LICENCE_FILE.match(file.name)) and file.suffix not in (".py", ".pyc")


def _text(file: Path) -> str:
    return file.read_text("utf-8", errors="replace")
