"""Makes an environment from conda-forge where there is no conda: conda_create.py PREFIX CACHE PACKAGE..."""

from __future__ import annotations

import asyncio
import os
import sys
from pathlib import Path

import rattler


async def create(prefix: Path, cache: Path, packages: list[str]) -> None:
    records = await rattler.solve(
        ["conda-forge"],
        packages,
        gateway=rattler.Gateway(cache_dir=cache / "index"),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    await rattler.install(records, prefix, cache_dir=cache / "packages", show_progress=False)


def main() -> int:
    prefix, cache, *packages = sys.argv[1:]
    try:
        asyncio.run(create(Path(prefix), Path(cache).resolve(), packages))
    except Exception as error:  # rattler's errors have no base of their own
        print(f"{type(error).__name__}: {error}", file=sys.stderr, flush=True)
        return 1
    return 0


if __name__ == "__main__":
    # rattler's threads can crash an interpreter that is shutting down.
    os._exit(main())
