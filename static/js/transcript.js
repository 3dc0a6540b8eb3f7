// The entries on the page: filling gaps as they come into view, and taking in live changes.
import { morph, parse } from "./morph.js";

const page = document.getElementById("session").dataset;
const { view } = page;
export const base = page.url;
export const entries = document.getElementById("entries");
const seqOf = (element) => Number(element.dataset.seq);

// One change at a time: a page of entries that is on its way must not undo a newer update.
let last = Promise.resolve();
export function inTurn(change) {
  const done = last.then(change);
  last = done.catch(() => {});
  return done;
}

// `part` names one of the page's data-…-url attributes.
export async function load(part, parameters = {}) {
  const path = page[`${part}Url`];
  const response = await fetch(`${path}?${new URLSearchParams(parameters)}`);
  if (!response.ok) throw new Error(`${path} answered ${response.status}`);
  return response.text();
}

export function firstInView() {
  const top = parseFloat(document.getElementById("session").style.getPropertyValue("--stuck"));
  const visible = (entry) => entry.checkVisibility() && entry.getBoundingClientRect().bottom > top + 12;
  return [...entries.querySelectorAll(".entry")].find(visible);
}

function keepingPlace(anchor, change) {
  const top = anchor?.getBoundingClientRect().top;
  change();
  const found = anchor && document.getElementById(anchor.id);
  if (found) scrollBy(0, found.getBoundingClientRect().top - top);
}

const watcher = new IntersectionObserver(
  (changes) => changes.forEach(({ isIntersecting, target }) => isIntersecting && inTurn(() => fill(target))),
  { rootMargin: "300px" },
);

export function watchGaps() {
  watcher.disconnect();
  for (const gap of entries.querySelectorAll(".gap")) watcher.observe(gap);
}

async function fill(gap) {
  if (!gap.isConnected || !gap.checkVisibility()) return;
  // A gap that comes in at the top is filled from its end, since the reader is going back.
  const below = gap.nextElementSibling;
  const { top, bottom } = gap.getBoundingClientRect();
  const fromEnd = Boolean(below) && top + bottom < innerHeight;
  const html = await load("gap", { start: gap.dataset.seq, stop: gap.dataset.stop, from_end: fromEnd, view });
  const parent = gap.parentElement;
  keepingPlace(fromEnd ? below : null, () => gap.replaceWith(parse(html)));
  htmx.process(parent);
  watchGaps();
}

// Gives the number of entries that were added.
export function upsert(changed) {
  let added = 0;
  for (const [seq, html] of changed) {
    const old = entries.querySelector(`.entry[data-seq="${seq}"]`);
    if (old) morph(old, html.trim(), "outerHTML");
    else if (insert(seq, parse(html).firstElementChild)) added += 1;
  }
  return added;
}

function insert(seq, entry) {
  let before = entries.lastElementChild;
  while (before && seqOf(before) > seq) before = before.previousElementSibling;
  // In a gap or in copied history, it comes with the rest of that.
  if (seq < Number(before?.dataset.stop)) return false;
  if (before) before.after(entry);
  else entries.prepend(entry);
  htmx.process(entry);
  return true;
}

// After a renumbering or a rewind: the transcript anew, around the reader's place.
export function reload() {
  const anchor = firstInView();
  return loadAround(anchor?.dataset.seq ?? "", anchor);
}

export async function loadAround(seq, anchor = null) {
  const fresh = parse(await load("entries", { view, at: seq })).firstElementChild;
  for (const target of fresh.querySelectorAll(".target")) {
    target.classList.remove("target");
    if (!target.matches(".failed")) target.querySelector(":scope > details")?.removeAttribute("open");
  }
  for (const fold of fresh.querySelectorAll(".fold")) fold.open = false;
  keepingPlace(anchor, () => morph(entries, fresh.innerHTML));
  watchGaps();
}
