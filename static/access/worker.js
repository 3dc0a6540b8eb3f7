// The service worker. It adds the proof to this origin's own requests, and caches nothing.
importScripts("proof.js");

let proof;

addEventListener("install", () => skipWaiting());

addEventListener("fetch", (event) => {
  const { origin, pathname } = new URL(event.request.url);
  if (origin !== location.origin || pathname.startsWith("/sign-in/") || isForeign(event.request)) return;
  event.respondWith(fetchWithProof(event.request).catch(() => Response.error()));
});

// Another origin may link to a page, but its frames and form posts must not gain the proof.
function isForeign({ mode, destination, method, referrer }) {
  if (mode !== "navigate") return false;
  return destination !== "document" || (method !== "GET" && !referrer.startsWith(`${location.origin}/`));
}

async function fetchWithProof(request) {
  const sent = (proof ??= await sessionyardProof.last());
  const response = await send(request.clone());
  if (!response.headers.has("Service-Worker-Allowed")) {
    // Another program has this port now. The sign-in page brings the worker back.
    if (request.mode === "navigate" && response.type === "basic") await registration.unregister();
    return response;
  }
  if (response.status !== 401) return response;
  // A restart ends the proof. The refused request had no effect, so it is safe to repeat.
  proof = await sessionyardProof.renew();
  return proof === sent ? response : send(request);
}

function send(request) {
  const headers = new Headers(request.headers);
  headers.set(sessionyardProof.HEADER, proof ?? "");
  return fetch(request, { headers, mode: "same-origin" });
}
