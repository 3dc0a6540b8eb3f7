// Keeps the Changes page current. It asks, since a shell command or an editor sends no event.
import { morph, parse } from "../js/morph.js";

const PAUSE_MS = 1500;
const REST_FACTOR = 5; // times the last answer's duration, so that a large repository is asked less
let timer;
let newest;

async function refresh() {
  clearTimeout(timer);
  if (document.hidden) return;
  const started = (newest = performance.now());
  const page = document.getElementById("changes");
  // The frame says when the connection is lost.
  const html = await fetch(`${location.pathname}?version=${page.dataset.version}`)
    .then((response) => response.status === 200 && response.text())
    .catch(() => null);
  if (started !== newest) return;
  if (html) morph(page, parse(html).getElementById("changes"), "outerHTML");
  timer = setTimeout(refresh, Math.max(PAUSE_MS, REST_FACTOR * (performance.now() - started)));
}

document.addEventListener("published", refresh);
document.addEventListener("visibilitychange", refresh);
timer = setTimeout(refresh, PAUSE_MS);
