// Now and History. While the pointer is on a row, that row keeps its place.
import { morph, parse } from "./morph.js";

const list = document.getElementById("sessions");
const notice = document.getElementById("held-back");
let pointedAt = null;
let heldBack = null;

function idsDownTo(root, id) {
  const ids = [...root.querySelectorAll("section, .row")].map((element) => element.id);
  return ids.slice(0, ids.indexOf(id) + 1).join();
}

function show(html) {
  heldBack = null;
  notice.hidden = true;
  morph(list, html);
}

export function updateList(html) {
  const next = parse(html);
  if (!pointedAt || idsDownTo(list, pointedAt) === idsDownTo(next, pointedAt)) return show(html);
  heldBack = html;
  notice.hidden = false;
  const row = document.getElementById(pointedAt);
  const top = row.getBoundingClientRect().top;
  for (const changed of next.querySelectorAll(".row")) {
    const old = document.getElementById(changed.id);
    if (!old || (old !== row && old.children.length !== changed.children.length)) continue;
    morph(old, changed.innerHTML);
  }
  scrollBy(0, row.getBoundingClientRect().top - top);
}

function release() {
  pointedAt = null;
  if (heldBack) show(heldBack);
}

if (list) {
  list.addEventListener("pointermove", ({ target, pointerType }) => {
    if (pointerType === "mouse") pointedAt = target.closest("li")?.querySelector(".row")?.id ?? pointedAt;
  });
  list.addEventListener("pointerleave", release);
  document.addEventListener("visibilitychange", release);
}
