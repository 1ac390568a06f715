"""How much memory this process may use."""

import os
from functools import cache
from pathlib import Path

# Inside a container, the kernel states its limit in one of these files (control groups, versions 2 and 1).
LIMIT_FILES = (Path("/sys/fs/cgroup/memory.max"), Path("/sys/fs/cgroup/memory/memory.limit_in_bytes"))


@cache
def memory_limit() -> int:
    """In bytes: the container's limit where there is one, and otherwise the machine's memory."""
    machine = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") if hasattr(os, "sysconf") else 16 << 30
    stated = (file.read_text().strip() for file in LIMIT_FILES if os.access(file, os.R_OK))
    return min([machine, *(int(limit) for limit in stated if limit.isdecimal())])


def fits_in_memory(numbers: int) -> bool:
    """A fit makes a few copies of its matrix, so one copy may take a quarter of the limit."""
    return 8 * numbers <= memory_limit() // 4
