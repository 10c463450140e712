"""Installs conda-forge's Abseil and Highway, without their dependencies, into the given folder."""

import asyncio
import sys
from pathlib import Path

import rattler

# Exact builds, as their dependencies are not solved for.
PACKAGES = [
    'libabseil[version="==20260526.0",build_number="3"]',
    'libhwy[version="==1.4.0",build_number="2"]',
]


async def download(prefix: Path) -> None:
    cache = prefix / "cache"
    (records,) = await rattler.Gateway(cache_dir=cache).query(
        ["conda-forge"], [rattler.Platform.current()], PACKAGES, recursive=False
    )
    await rattler.install(records, prefix, cache_dir=cache, show_progress=False)


if __name__ == "__main__":
    asyncio.run(download(Path(sys.argv[1])))
