// The reader's place in a transcript, kept for Back and reload. The browser's own is a distance
// from the top, which means nothing in a long session, of which only some parts are loaded.
import { firstInView, inTurn, loadAround } from "./transcript.js";

const name = `place ${location.pathname}${location.search}`;

export function rememberPlace(isAtEnd) {
  history.scrollRestoration = "manual";
  addEventListener("pagehide", () => {
    const entry = firstInView();
    if (!entry) return;
    const open = Boolean(entry.querySelector(":scope > details[open]"));
    const { top } = entry.getBoundingClientRect();
    sessionStorage.setItem(name, JSON.stringify({ seq: entry.dataset.seq, top, open, atEnd: scrollY > 0 && isAtEnd() }));
  });
}

// Null unless the reader came back to this page or reloaded it.
export function earlierPlace() {
  const type = performance.getEntriesByType("navigation")[0]?.type;
  return type === "back_forward" || type === "reload" ? JSON.parse(sessionStorage.getItem(name)) : null;
}

export function returnTo({ seq, top, open }) {
  return inTurn(async () => {
    if (!document.getElementById(`e${seq}`)) await loadAround(seq);
    const entry = document.getElementById(`e${seq}`);
    if (!entry) return;
    for (let fold = entry.closest("details"); fold; fold = fold.parentElement.closest("details")) fold.open = true;
    if (open) entry.querySelector(":scope > details").open = true;
    await document.fonts.ready;
    scrollBy(0, entry.getBoundingClientRect().top - top);
  });
}
