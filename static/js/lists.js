// Now and History. While the pointer is on a row, that row keeps its place.
import { morph, parse } from "./morph.js";

const list = document.getElementById("sessions");
const notice = document.getElementById("held-back");
let pointedAt = null;
let heldBack = null;
let dismissing = false;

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
  if (dismissing) {
    [dismissing, pointedAt] = [false, null];
    return show(html);
  }
  heldBack = html;
  notice.hidden = false;
  let isAbovePointer = true;
  for (const row of list.querySelectorAll(".row")) {
    isAbovePointer &&= row.id !== pointedAt;
    const changed = next.getElementById(row.id);
    if (!changed) continue;
    // A row above the pointer must keep its height, so only its status changes.
    if (isAbovePointer) morph(row.querySelector(".row-status"), changed.querySelector(".row-status").innerHTML);
    else morph(row, changed.innerHTML);
  }
}

function release() {
  [dismissing, pointedAt] = [false, null];
  if (heldBack) show(heldBack);
}

if (list) {
  list.addEventListener("pointermove", ({ target, pointerType }) => {
    if (pointerType === "mouse") pointedAt = target.closest("li")?.querySelector(".row")?.id ?? pointedAt;
  });
  list.addEventListener("pointerleave", release);
  // Dismissing asks for the row to move.
  list.addEventListener("click", ({ target }) => target.closest('[name="through"]') && (dismissing = true));
  addEventListener("blur", release);
}
