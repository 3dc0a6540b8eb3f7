// The page's websocket. It catches up from a cursor, so a lost connection loses nothing.
import "../access/proof.js";
import { showNeedsYou } from "./attention.js";
import { updateList } from "./lists.js";
import { morph } from "./morph.js";

const MAX_RETRY_MS = 3000;
const HIDDEN_PAUSE_MS = 2000;
const lostNotice = document.getElementById("connection-lost");
let leaving = false;
addEventListener("pagehide", () => (leaving = true));
addEventListener("pageshow", () => (leaving = false));

// A subagent's card moves once the call that started it is known.
export function removeEarlierCards(place) {
  for (const card of place.querySelectorAll("[data-card-of]")) {
    for (const other of document.querySelectorAll(`[data-card-of="${CSS.escape(card.dataset.cardOf)}"]`)) {
      if (other !== card) other.remove();
    }
  }
}

export function applyParts({ parts = {}, needs_you }) {
  for (const [id, html] of Object.entries(parts)) {
    const element = document.getElementById(id);
    if (id === "sessions") updateList(html);
    else if (element) morph(element, html);
    if (element?.matches(".cards")) removeEarlierCards(element);
  }
  if (needs_you) showNeedsYou(needs_you);
}

// The server makes no update until the last is acknowledged, so a hidden tab costs it little.
function pauseWhileHidden() {
  return new Promise((resolve) => {
    if (!document.hidden) return resolve();
    const signal = AbortSignal.timeout(HIDDEN_PAUSE_MS);
    signal.addEventListener("abort", resolve);
    document.addEventListener("visibilitychange", resolve, { signal });
  });
}

// `query` gives the page's cursor, anew for each connection; `apply` takes each update.
export async function connect(query, apply = applyParts, retryMs = 250) {
  function retry() {
    delete document.body.dataset.connected;
    lostNotice.hidden = leaving;
    setTimeout(() => connect(query, apply, Math.min(retryMs * 2, MAX_RETRY_MS)), retryMs);
  }

  const proof = await sessionyardProof.renew().catch(() => null);
  if (!proof) return retry();
  const socket = new WebSocket(`${location.origin.replace("http", "ws")}/live/?${new URLSearchParams({ ...query(), proof })}`);
  const tellVisibility = () => socket.readyState === WebSocket.OPEN && socket.send(document.hidden ? "hidden" : "shown");
  socket.addEventListener("open", tellVisibility);
  document.addEventListener("visibilitychange", tellVisibility);
  socket.addEventListener("close", () => document.removeEventListener("visibilitychange", tellVisibility));
  let line = "";
  socket.addEventListener("message", async ({ data }) => {
    line += data;
    if (!line.endsWith("\n")) return;
    const update = JSON.parse(line);
    line = "";
    try {
      await apply(update);
    } catch (error) {
      socket.close();
      throw error;
    }
    retryMs = 250;
    lostNotice.hidden = true;
    document.body.dataset.connected = "";
    await pauseWhileHidden();
    if (socket.readyState === WebSocket.OPEN) socket.send("ack");
  });
  socket.addEventListener("close", retry);
}
