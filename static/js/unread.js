// A transcript opens at its first unread entry, and counts as read once it has been in view.
import { post } from "./post.js";
import { entries, inTurn, loadAround } from "./transcript.js";

const BUSY_PAUSE_MS = 3000; // each mark is a write to disk
const { firstUnread } = document.getElementById("session").dataset;
let reported = null;
let due = null;

export const hasUnread = firstUnread !== undefined;

export function showFirstUnread() {
  return inTurn(async () => {
    if (!document.getElementById(`e${firstUnread}`)) await loadAround(firstUnread);
    const entry = document.getElementById(`e${firstUnread}`)?.closest(".entry");
    if (!entry || entry === entries.firstElementChild) return;
    entry.classList.add("first-unread");
    entry.scrollIntoView();
  });
}

async function report() {
  due = null;
  const mark = document.getElementById("read-mark")?.dataset;
  if (!mark || mark.through === reported) return;
  reported = mark.through;
  if (!(await post(mark.url, { through: mark.through }))) reported = null; // the next update tries again
}

export function markRead() {
  if (document.hidden || !entries) return;
  if (reported && document.querySelector("#read-mark[data-busy]")) due ??= setTimeout(markReadIfVisible, BUSY_PAUSE_MS);
  else report();
}

function markReadIfVisible() {
  due = null;
  if (!document.hidden) report();
}

document.addEventListener("visibilitychange", markRead);
markRead();
