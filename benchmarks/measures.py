"""Each measure, taken in the same way of either program."""

import shutil
import time
from dataclasses import dataclass
from statistics import median

from playwright.sync_api import sync_playwright

from benchmarks.accounting import cost_since_start, metered, own_cpu_seconds
from benchmarks.appending import delays, transcript_appender
from benchmarks.server import Server
from benchmarks.workload import Workload

Figures = dict[str, float]


@dataclass(frozen=True)
class Effort:
    idle_seconds: int
    appends: int
    page_loads: int


FULL = Effort(idle_seconds=130, appends=40, page_loads=5)  # 130 s spans agentsview's slowest poll
QUICK = Effort(idle_seconds=5, appends=5, page_loads=2)


def cold_index(server: Server, workload: Workload) -> Figures:
    """Of a server that has just been started. CPU time counts until it is idle."""

    def lists_the_newest() -> bool:
        page = server.text(server.history_path)
        return all(any(name in page for name in names) for names in workload.newest_names)

    with metered(server.process.pid) as cost:
        first_page = server.wait_until(lists_the_newest)
        listed = server.wait_until(lambda: server.has_listed(workload))
        whole = server.wait_until(lambda: server.has_indexed(workload))
        server.wait_until_idle()
    cpu_seconds = cost_since_start(server.process.pid).cpu_seconds
    own_seconds, totals = own_cpu_seconds(server.process.pid), server.token_totals()
    return {
        "first_page": first_page,
        "listed": listed,
        "index_wall": whole,
        "serial_share": 100 * own_seconds / cpu_seconds,
        "index_cpu": cpu_seconds,
        "index_memory": cost.peak_mb,
        "indexed_memory": cost.end_mb,
        "wrong_totals": sum(count != workload.total(name) for name, count in totals.items()),
    }


def idle(server: Server, workload: Workload, effort: Effort) -> Figures:
    with metered(server.process.pid) as cost:
        time.sleep(effort.idle_seconds)
    return {"idle_memory": cost.end_mb, "idle_cpu": 100 * cost.cpu_seconds / cost.seconds}


def history(server: Server, workload: Workload, effort: Effort) -> Figures:
    return {"history": median(server.timed(server.history_path) for _ in range(30))}


def search(server: Server, workload: Workload, effort: Effort) -> Figures:
    """For a common word, a program is given the quicker of its two searches."""

    def both_ways(words: list[str]) -> list[float]:
        return [median(server.timed(path + word) for word in words) for path in server.search_paths]

    everywhere, box = both_ways([needle["word"] for needle in workload.needles])
    return {
        "rare_word": everywhere,
        "rare_word_box": box,
        "missed_needles": sum(not server.finds(needle) for needle in workload.needles),
        "common_word": min(both_ways(workload.common_words)),
    }


def append(server: Server, workload: Workload, effort: Effort) -> Figures:
    [session] = workload.typical(1)
    taken = delays(
        server, session, transcript_appender(server.home / session["path"]), effort.appends
    )
    return {"append_median": median(taken), "append_worst": max(taken)}


def giant(server: Server, workload: Workload, effort: Effort) -> Figures:
    session = workload.giant
    if session is None:
        return {}
    workload.add_to(server.home, session)
    server.wait_until(lambda: server.has_read(session))
    server.wait_until_idle()
    on_screen = _on_screen(server, server.page_path(session), effort.page_loads)
    server.wait_until_idle()
    appender = transcript_appender(server.home / session["path"])
    with metered(server.process.pid) as cost:
        taken = delays(server, session, appender, effort.appends)
    return {
        "giant_on_screen": median(on_screen),
        "giant_cpu": 100 * cost.cpu_seconds / cost.seconds,
        "giant_append_worst": max(taken),
    }


def _on_screen(server: Server, path: str, loads: int) -> list[float]:
    """Milliseconds from asking for the page to a visible entry, with an empty browser cache."""
    taken = []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for _ in range(loads):
            with browser.new_context(viewport={"width": 1440, "height": 900}) as context:
                page = context.new_page()
                page.goto(server.login_url, wait_until="commit")
                page.wait_for_url(lambda url: "/sign-in/" not in url)
                start = time.monotonic()
                page.goto(server.url + path, wait_until="commit")
                page.evaluate(_UNTIL_PAINTED, server.entry_selector)
                taken.append((time.monotonic() - start) * 1000)
            server.wait_until_idle()
    return taken


# Playwright's own waiting looks less and less often, up to half a second apart.
_UNTIL_PAINTED = """async selector => {
    const frame = () => new Promise(requestAnimationFrame);
    const deadline = performance.now() + 60000;
    while (!document.querySelector(selector)?.offsetHeight) {
        if (performance.now() > deadline) throw new Error(`no ${selector} on the page`);
        await frame();
    }
    await frame();
    await frame();
}"""

# Taken in this order, after the cold index and a restart.
AFTER_RESTART = {each.__name__: each for each in (idle, history, search, append, giant)}
