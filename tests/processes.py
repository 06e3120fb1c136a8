"""Running the command line as a real process."""

import subprocess
import sys
import time

import psutil

COMMAND = [sys.executable, "-m", "ksatgraph"]


def start(*arguments, **keywords):
    return subprocess.Popen(
        [*COMMAND, *map(str, arguments)], stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **keywords
    )


def wait_until(condition, seconds=120):
    """Return the condition's first true value. The limit only keeps a broken test from hanging."""
    end = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < end
        time.sleep(0.02)
    return value


def children(process, marker):
    found = []
    for child in psutil.Process(process.pid).children(recursive=True):
        try:
            found += [child] * (marker in " ".join(child.cmdline()))
        except psutil.Error:
            continue
    return found


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
