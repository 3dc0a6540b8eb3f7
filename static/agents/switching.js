// auto_switch: the page follows a child down and back up, but never away from half-typed text.
import { sessionUrl } from "../js/urls.js";

const here = document.getElementById("session")?.dataset.sessionId;
const FOLLOWED = "followed-switch";
let wanted = null;

function isTyping() {
  const fields = document.querySelectorAll("main textarea, main input:is([type=text], [type=file])");
  return [...fields].some((field) => field.value !== field.defaultValue);
}

function offer() {
  const notice = document.getElementById("switch-offer");
  const isParent = wanted.to_id === document.getElementById("session").dataset.parentId;
  notice.querySelector("span").textContent = isParent
    ? "This subagent has ended, and its parent goes on."
    : "A subagent has started.";
  notice.querySelector("a").href = sessionUrl(wanted.to_id);
  notice.hidden = false;
}

function switchIfFree() {
  // An open dialog, or a message on its way, is about to end: decide then.
  if (!wanted || document.querySelector("dialog[open], #composer.htmx-request")) return;
  if (isTyping()) {
    offer();
  } else {
    sessionStorage.setItem(FOLLOWED, JSON.stringify(wanted));
    location.assign(sessionUrl(wanted.to_id));
  }
  wanted = null;
}

function want({ to_id, seq }) {
  wanted = to_id === here ? null : { to_id, seq };
  if (!wanted) document.getElementById("switch-offer").hidden = true;
  switchIfFree();
}

// A quick child may have moved on, or ended, while this page was loading.
async function catchUp() {
  const followed = JSON.parse(sessionStorage.getItem(FOLLOWED));
  sessionStorage.removeItem(FOLLOWED);
  if (followed?.to_id !== here) return;
  // The answer is cut short if the page moves on meanwhile.
  const { followUrl } = document.getElementById("switch-offer").dataset;
  const place = await fetch(`${followUrl}?after=${followed.seq}`)
    .then((response) => response.ok && response.json())
    .catch(() => null);
  if (place && place.to_id !== here) want(place);
}

if (here) {
  document.addEventListener("sessionyard:event", ({ detail }) => {
    if (detail.type !== "session_switched") return;
    const offered = document.querySelector("#switch-offer:not([hidden]) a")?.pathname;
    const concernsPage = detail.from_id === here || detail.from_id === wanted?.to_id;
    if (concernsPage || (detail.to_id === here && offered === sessionUrl(detail.from_id))) want(detail);
  });
  document.addEventListener("close", switchIfFree, true);
  document.addEventListener("htmx:afterRequest", () => setTimeout(switchIfFree));
  catchUp();
}
