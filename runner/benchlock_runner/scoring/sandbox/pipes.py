"""Feeding a process and reading it, within a time and a size. `communicate` would read without end."""

import os
import select
import selectors
import time
from subprocess import Popen, TimeoutExpired
from typing import Literal, NamedTuple

CHUNK_BYTES = 2**16


class Streams(NamedTuple):
    stdout: bytes
    stderr: bytes
    exceeded: Literal["time", "output"] | None


def exchange(process: Popen[bytes], stdin: bytes, seconds: float, most_bytes: int) -> Streams:
    """Returns when the process has ended or passed a limit. `most_bytes` holds for each stream."""
    assert process.stdin and process.stdout and process.stderr
    deadline = time.monotonic() + seconds
    received = {process.stdout.fileno(): bytearray(), process.stderr.fileno(): bytearray()}
    unsent = memoryview(stdin)

    def streams(exceeded: Literal["time", "output"] | None) -> Streams:
        stdout, stderr = (bytes(data[:most_bytes]) for data in received.values())
        return Streams(stdout, stderr, exceeded)

    with selectors.DefaultSelector() as selector:
        selector.register(process.stdin, selectors.EVENT_WRITE)
        for descriptor in received:
            selector.register(descriptor, selectors.EVENT_READ)
        while selector.get_map():
            if (left := deadline - time.monotonic()) <= 0:
                return streams("time")
            for key, _ in selector.select(left):
                if key.fd not in received:
                    if not (unsent := _send(key.fd, unsent)):
                        selector.unregister(process.stdin)
                        process.stdin.close()
                elif chunk := os.read(key.fd, CHUNK_BYTES):
                    received[key.fd] += chunk
                    if len(received[key.fd]) > most_bytes:
                        return streams("output")
                else:
                    selector.unregister(key.fd)
    try:
        process.wait(max(deadline - time.monotonic(), 1))
    except TimeoutExpired:
        return streams("time")
    return streams(None)


def _send(descriptor: int, data: memoryview) -> memoryview:
    """Returns what is left. A program need not read all of its input."""
    try:
        return data[os.write(descriptor, data[: select.PIPE_BUF]) :]
    except BrokenPipeError:
        return data[:0]
