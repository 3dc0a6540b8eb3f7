// Keeps a page of changes current. It asks, since a shell command or an editor sends no event.
import { morph, parse } from "../js/morph.js";
import { post } from "../js/post.js";
import { loadFiles } from "./diffs.js";
import "./comments.js";

const PAUSE_MS = 1500;
const REST_FACTOR = 5; // times the last answer's duration, so that a large repository is asked less
let timer;
let newest;

async function refresh() {
  clearTimeout(timer);
  if (document.hidden) return;
  const started = (newest = performance.now());
  const page = document.getElementById("changes");
  const address = new URL(location);
  address.searchParams.set("version", page.dataset.version);
  // The frame says when the connection is lost.
  const html = await fetch(address).then((response) => response.status === 200 && response.text()).catch(() => null);
  if (started !== newest) return;
  if (html) morph(page, parse(html).getElementById("changes"), "outerHTML");
  loadFiles();
  timer = setTimeout(refresh, Math.max(PAUSE_MS, REST_FACTOR * (performance.now() - started)));
}

document.addEventListener("change", async ({ target }) => {
  if (!target.dataset.viewed) return;
  const file = target.closest(".review-file");
  file.querySelector("details").open = !target.checked;
  if (file.getBoundingClientRect().top < 0) file.scrollIntoView();
  await post(target.dataset.viewed, { path: file.dataset.path, version: target.checked ? target.value : "" });
  refresh();
});

document.addEventListener("published", refresh);
document.addEventListener("visibilitychange", refresh);
timer = setTimeout(refresh, PAUSE_MS);
loadFiles();
const { lookUrl } = document.getElementById("changes").dataset;
if (lookUrl) post(lookUrl, {});
