"""Install environment.yml with py-rattler, on machines that have no conda client."""

import asyncio
import os
import sys
from pathlib import Path

from rattler import VirtualPackage, install, solve


def list_under(key: str, text: str) -> list[str]:
    """Return the items of a top-level YAML list; the file is too plain to need a YAML parser."""
    items = []
    inside = False
    for line in text.splitlines():
        content = line.split("#")[0].strip()
        if content.startswith("- "):
            if inside:
                items.append(content[2:])
        elif content:
            inside = content == f"{key}:"
    return items


def match_spec(dependency: str) -> str:
    """Spell conda's `name=version=build` in the form that rattler's strict parser takes."""
    name, *rest = dependency.split("=")
    return " ".join([name, f"{rest[0]}.*", *rest[1:]]) if rest else name


async def create(spec: Path, prefix: Path) -> None:
    text = spec.read_text(encoding="utf-8")
    records = await solve(
        list_under("channels", text),
        [match_spec(dependency) for dependency in list_under("dependencies", text)],
        virtual_packages=VirtualPackage.detect(),
    )
    await install(records, target_prefix=prefix, show_progress=sys.stderr.isatty())


if __name__ == "__main__":
    asyncio.run(create(Path(sys.argv[1]), Path(sys.argv[2])))
    # Its threads can still call into Python while that shuts down, and then abort the process.
    os._exit(0)
