"""Each API engine against a loopback server with 100 ms of latency: the share of the rate that concurrency allows."""

import asyncio
import json
import sys
import tempfile
import time
from pathlib import Path

from measuring import measure

LATENCY = 0.1
ROUNDS = 100
CONCURRENCIES = (8, 32)
TARGET = 0.9
# One body that each of the three protocols can read.
REPLY = json.dumps(
    {
        "choices": [{"message": {"content": "x"}, "finish_reason": "stop"}],
        "content": [{"type": "text", "text": "x"}],
        "stop_reason": "end_turn",
        "candidates": [{"content": {"parts": [{"text": "x"}]}, "finishReason": "STOP"}],
    }
).encode()


async def share_of_limit(engine: str, concurrency: int, folder: Path) -> float:
    """From the first request's arrival to the last reply, so the command's start-up is left out."""
    arrivals = []

    async def serve(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            while head := (await reader.readuntil(b"\r\n\r\n")).lower():
                if head.startswith(b"post"):
                    await reader.readexactly(int(head.partition(b"content-length:")[2].split()[0]))
                    arrivals.append(time.perf_counter())
                    await asyncio.sleep(LATENCY)
                writer.write(b"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\n")
                writer.write(b"Content-Length: %d\r\n\r\n%s" % (len(REPLY), REPLY))
        except (asyncio.IncompleteReadError, ConnectionError):
            writer.close()

    count = ROUNDS * concurrency
    (folder / "rows.jsonl").write_text("".join(json.dumps({"q": f"question {n}"}) + "\n" for n in range(count)))
    scenario = {"source": {"file": "rows.jsonl"}, "prompt": "{{ q }}", "answer": "x", "metrics": ["exact_match"]}
    (folder / "spec.yaml").write_text(json.dumps({"scenarios": {"s": scenario | {"generate": {"max_tokens": 8}}}}))
    async with await asyncio.start_server(serve, "127.0.0.1", 0) as server:
        url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/v1"
        command = [sys.executable, "-m", "benchlock", "run", "spec.yaml", "--engine", engine, "--model", "m", "--chat"]
        command += ["--base-url", url, "--option", f"concurrency={concurrency},key_env=PLACEHOLDER"]
        await asyncio.to_thread(measure, command, folder, BENCHLOCK_CACHE=str(folder / "cache"), PLACEHOLDER="none")
    assert len(arrivals) == count
    return ROUNDS * LATENCY / (arrivals[-1] + LATENCY - arrivals[0])


def main() -> None:
    shares = []
    for engine in ("openai", "anthropic", "google"):
        for concurrency in CONCURRENCIES:
            with tempfile.TemporaryDirectory() as scratch:
                shares.append(asyncio.run(share_of_limit(engine, concurrency, Path(scratch))))
            print(f"{engine}, {concurrency} at once: {shares[-1]:.1%} of the limit (target {TARGET:.0%})", flush=True)
    sys.exit(0 if min(shares) >= TARGET else 1)


if __name__ == "__main__":
    main()
