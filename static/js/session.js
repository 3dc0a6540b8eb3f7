// A session's page: where it opens, following the tail, jumps, and the timeline.
import { setTitle } from "./attention.js";
import { inView } from "./keys.js";
import { applyParts, connect } from "./live.js";
import { morph } from "./morph.js";
import { earlierPlace, rememberPlace, returnTo } from "./place.js";
import { toast } from "./toast.js";
import { base, entries, firstInView, inTurn, load, reload, upsert, watchGaps } from "./transcript.js";
import { hasUnread, markRead, showFirstUnread } from "./unread.js";

const page = document.getElementById("session");
const newEntries = document.getElementById("new-entries");
const { sessionId, view, events } = page.dataset;
const cursor = { page: "session", session: sessionId, view, events, ...entries?.dataset };
// After Back, the switches since the page was made are past: following one would bounce forward.
if (performance.getEntriesByType("navigation")[0]?.type === "back_forward") cursor.events = "";
addEventListener("pageshow", ({ persisted }) => persisted && (cursor.events = ""));
const NEAR_END_PX = 48;
const TIMELINE_PAUSE_MS = 2500;
let unseen = 0;

function measureTop() {
  const top = page.querySelector(".session-top");
  // On a phone only the last row stays: the rest of the top slides out of view above it.
  const lastRow = getComputedStyle(top).display === "flex" && page.querySelector(".session-line > .cluster");
  const slid = lastRow ? lastRow.getBoundingClientRect().top - top.getBoundingClientRect().top : 0;
  page.style.setProperty("--slid", `${slid}px`);
  const stuck = getComputedStyle(top).position === "sticky" ? top.offsetHeight - slid : 0;
  page.style.setProperty("--stuck", `${document.querySelector(".bar").offsetHeight + stuck}px`);
}

// On a phone the side panel follows the transcript, so its end is not the page's.
function distanceToEnd() {
  const { bottom } = page.querySelector(".session-body").getBoundingClientRect();
  return bottom + page.querySelector(".session-foot").offsetHeight - innerHeight;
}

function countUnseen(count) {
  unseen = count;
  newEntries.hidden = !unseen;
  newEntries.textContent = `↓ ${unseen} new`;
}

function scrollToEnd() {
  scrollBy(0, Math.max(0, Math.ceil(distanceToEnd())));
  countUnseen(0);
}

function rarestMatch(entry) {
  const byWord = Map.groupBy(entry.querySelectorAll("mark"), (mark) => mark.textContent.toLowerCase());
  return [...byWord.values()].sort((a, b) => a.length - b.length)[0]?.[0];
}

function reveal(element) {
  const entry = element.closest(".entry");
  for (let fold = entry.closest("details"); fold; fold = fold.parentElement.closest("details")) fold.open = true;
  entry.querySelector(":scope > details")?.setAttribute("open", "");
  entries.querySelector(".target")?.classList.remove("target");
  entry.classList.add("target");
  (entry.querySelector(":scope > details > summary") ?? entry).focus({ preventScroll: true });
  entry.scrollIntoView();
  const match = rarestMatch(entry);
  if (match && match.getBoundingClientRect().bottom > innerHeight - 120) match.scrollIntoView({ block: "center" });
}

function jump(seq) {
  const element = document.getElementById(`e${seq}`);
  if (element) reveal(element);
  else location.assign(`${base}?at=${seq}#e${seq}`);
}

async function seek({ seek: kind, back }) {
  const focused = document.activeElement.closest(".entry") ?? entries.querySelector(".target");
  const isThere = focused && inView(focused);
  const from = Number((isThere ? focused : firstInView())?.dataset.seq ?? 0) - (isThere || back !== undefined ? 0 : 1);
  const { seq, url } = JSON.parse(await load("seek", { kind, seq: from < 0 ? "" : from, back: back !== undefined }));
  if (seq === null) toast(`No ${back === undefined ? "later" : "earlier"} ${kind}.`);
  else if (url) location.assign(url);
  else jump(seq);
}

// The timeline costs what the whole tree holds, so a large one waits a millisecond for each entry.
let timelineDue = null;
let timelineDrawnAt = -Infinity;
function redrawTimeline(treeEntries) {
  const delay = timelineDrawnAt + Math.max(TIMELINE_PAUSE_MS, treeEntries) - performance.now();
  timelineDue ??= setTimeout(() => requestAnimationFrame(drawTimeline), Math.max(0, delay));
}

async function drawTimeline() {
  const isFirst = timelineDrawnAt < 0;
  [timelineDue, timelineDrawnAt] = [null, performance.now()];
  const timeline = document.getElementById("timeline");
  try {
    morph(timeline, await load("timeline"));
    morph(document.getElementById("slow-calls"), await load("slowCalls"));
    if (view === "files") morph(document.getElementById("changed-files"), await load("files", new URLSearchParams(location.search)));
  } catch {
    return; // the page says that the connection is lost, and draws it when it is back
  }
  const following = distanceToEnd() < NEAR_END_PX;
  const lanes = timeline.querySelector(".lanes");
  timeline.dataset.lanes = lanes?.children.length ?? 1;
  if (isFirst) lanes?.scrollTo(0, lanes.querySelector(".current").offsetTop - 32);
  if (following) scrollToEnd();
}

async function apply(update) {
  const following = distanceToEnd() < NEAR_END_PX && getSelection().isCollapsed;
  applyParts(update);
  const added = update.entries ? upsert(update.entries) : 0;
  if (update.reset) await reload();
  if (following && entries) scrollToEnd();
  else countUnseen(unseen + added);
  Object.assign(cursor, update.cursor);
  markRead();
  setTitle(`${page.querySelector("h1").textContent} · Sessionyard`);
  if ("gone" in update) document.getElementById("session-gone").hidden = !update.gone;
  if ("tree_entries" in update) redrawTimeline(update.tree_entries);
  for (const detail of update.events ?? []) document.dispatchEvent(new CustomEvent("sessionyard:event", { detail }));
}

function openAtTheRightPlace() {
  const asked = location.hash.match(/^#e(\d+)$/)?.[1];
  const target = entries.querySelector(".target") ?? (asked && document.getElementById(`e${asked}`));
  if (target) reveal(target);
  else if (asked && !location.search) location.replace(`${base}?at=${asked}#e${asked}`);
  else if (hasUnread) showFirstUnread();
  else if ("openAtEnd" in page.dataset) scrollToEnd();
}

page.addEventListener("click", (event) => {
  const button = event.target.closest("[data-seek], [data-scroll]");
  if (button?.dataset.seek) seek(button.dataset);
  if (button?.dataset.scroll === "start") scrollTo(0, 0);
  if (button?.dataset.scroll === "end") scrollToEnd();
  const href = event.target.closest(".lane svg a, .slow-call")?.getAttribute("href");
  if (entries && href?.startsWith(`${base}?at=`) && !event.ctrlKey && !event.metaKey) {
    event.preventDefault();
    jump(href.split("#e")[1]);
  }
});
page.querySelector(".session-foot").addEventListener("submit", scrollToEnd);
addEventListener("scroll", () => unseen && distanceToEnd() < NEAR_END_PX && countUnseen(0), { passive: true });

measureTop();
new ResizeObserver(measureTop).observe(page.querySelector(".session-top"));
const tree = page.querySelector("#session-tree nav");
tree.scrollTop = tree.querySelector("[aria-current]").offsetTop - tree.clientHeight / 2;
if (entries) {
  const place = earlierPlace();
  if (place && !place.atEnd) {
    returnTo(place).finally(watchGaps);
  } else {
    const open = place ? scrollToEnd : openAtTheRightPlace;
    // The browser's own jump to the fragment would land on the entry, and not on the match in it.
    addEventListener("load", () => requestAnimationFrame(open));
    open();
    watchGaps();
  }
  rememberPlace(() => distanceToEnd() < NEAR_END_PX);
}
connect(() => cursor, (update) => inTurn(() => apply(update)));
