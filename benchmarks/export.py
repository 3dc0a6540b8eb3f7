"""What exporting one huge session to a slow client costs the server.

python -m benchmarks.export TRANSCRIPT.jsonl

The transcript is a Claude Code one, such as the 100 MB session of the generated store.
"""

import os
import statistics
import sys
import tempfile
import threading
import time
from pathlib import Path

import httpx
import psutil

from tests.support.yard import Server, Yard

STALL_SECONDS, CPU_TARGET = 15, 2


def download(server: Server, session_id: str, target: Path) -> None:
    address = f"/api/sessions/{session_id}/bundle.zip"
    with server.http.stream("GET", address) as response, target.open("wb") as file:
        time.sleep(STALL_SECONDS)
        file.writelines(response.raise_for_status().iter_bytes())


def page_milliseconds(http: httpx.Client) -> float:
    started = time.monotonic()
    http.get("/sessions/").raise_for_status()
    return (time.monotonic() - started) * 1000


def _children_cpu_seconds() -> float:
    return sum(os.times()[2:4])


def measure(yard: Yard, transcript: Path) -> None:
    link = yard.home / ".claude/projects" / transcript.parent.name / transcript.name
    link.parent.mkdir(parents=True)
    link.symlink_to(transcript)
    before = _children_cpu_seconds()
    yard.run_process("index")
    indexing_cpu = _children_cpu_seconds() - before
    server = yard.serve()
    process, bundle = psutil.Process(server.process.pid), yard.folder / "bundle.zip"
    idle = [page_milliseconds(server.http) for _ in range(10)]
    memory, pages = [process.memory_info().rss], []
    started, cpu = time.monotonic(), sum(process.cpu_times()[:2])

    client = threading.Thread(target=download, args=(server, transcript.stem, bundle))
    client.start()
    while client.is_alive():
        pages.append(page_milliseconds(server.http))
        for _ in range(10):
            memory.append(process.memory_info().rss)
            time.sleep(0.1)

    print(
        f"Transcript: {transcript.stat().st_size >> 20} MB; zip: {bundle.stat().st_size >> 20} MB"
    )
    print(f"Time: {time.monotonic() - started:.0f} s, with a stall of {STALL_SECONDS} s")
    cpu = sum(process.cpu_times()[:2]) - cpu
    print(f"CPU: {cpu:.1f} s, {cpu / indexing_cpu:.1f} times its indexing (target: {CPU_TARGET})")
    print(f"Memory: {memory[0] >> 20} MB before, and {(max(memory) - memory[0]) >> 20} MB more")
    print(
        f"History page: {statistics.median(idle):.0f} ms before; "
        f"meanwhile {statistics.median(pages):.0f} ms, at worst {max(pages):.0f} ms"
    )
    print(yard.run_process("verify", bundle).stdout, end="")


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        yard = Yard(Path(folder))
        try:
            measure(yard, Path(sys.argv[1]).resolve())
        finally:
            yard.close()


if __name__ == "__main__":
    main()
