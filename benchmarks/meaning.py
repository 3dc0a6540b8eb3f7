"""Measure recall at 5 with and without search by meaning. It downloads the model."""

import os
import tomllib
from pathlib import Path

from benchmarks import machine
from tests.support.claude_store import Transcript
from tests.support.yard import Yard, until

NETWORK = ("HF_", "HTTP", "http", "SSL_", "REQUESTS_CA", "NO_PROXY", "no_proxy")


def main() -> None:
    cases = tomllib.loads(Path(__file__).with_suffix(".toml").read_text())["cases"]
    with machine.scratch_home() as folder:
        yard = Yard(folder)
        yard.env |= {name: value for name, value in os.environ.items() if name.startswith(NETWORK)}
        for prompt, reply, _ in cases:
            Transcript(yard.home).prompt(prompt).reply(reply)
        for enabled in ("false", "true"):
            yard.write_config(f"[semantic]\nenabled = {enabled}")
            yard.run_process("index")
            server, found = yard.serve(), 0
            until(lambda server=server: not server.get("/api/search", q="load")["problems"])
            for prompt, _, query in cases:
                titles = list(dict.fromkeys(hit["title"] for hit in server.search(query)))
                found += prompt in titles[:5]
            server.stop()
            print(f"semantic.enabled = {enabled}: {found} of {len(cases)} in the first five")


if __name__ == "__main__":
    main()
