// The sign-in page: get the key if it is missing, start the service worker, and go on.
import "./proof.js";

const form = document.getElementById("sign-in");
const RELOADS = "sign-in-reloads";
const MAX_RELOADS = 3;
const RELOAD_WINDOW_MS = 3000;

function showForm(problem) {
  const notice = form.querySelector("[role=alert]");
  if (problem) Object.assign(notice, { textContent: problem, hidden: false });
  form.hidden = false;
  form.elements.token.select();
}

// Without a token, the server looks for the code that the printed address left in a cookie.
async function fetchKey(token) {
  const headers = token ? { Authorization: `Bearer ${token}` } : {};
  const response = await fetch("/sign-in/key", { method: "POST", headers });
  if (response.status === 401 && !token) return false;
  if (!response.ok) throw new Error(await response.text());
  await sessionyardProof.saveKey((await response.json()).key);
  await sessionyardProof.renew();
  return true;
}

function countReload() {
  const recent = JSON.parse(sessionStorage.getItem(RELOADS) ?? "[]").filter((time) => time > Date.now() - RELOAD_WINDOW_MS);
  if (recent.length >= MAX_RELOADS) throw new Error("This browser bypasses service workers. Turn that off in its developer tools, then reload.");
  sessionStorage.setItem(RELOADS, JSON.stringify([...recent, Date.now()]));
}

async function goOn() {
  if (!navigator.serviceWorker) throw new Error("Sessionyard needs service workers, which this browser window has turned off.");
  await navigator.serviceWorker.register("/static/access/worker.js", { scope: "/" });
  await navigator.serviceWorker.ready;
  const here = new URL(location);
  if (here.pathname === "/sign-in/") {
    const next = URL.parse(here.searchParams.get("next") ?? "/", here);
    location.replace(next?.origin === here.origin ? next.href + here.hash : "/");
    return;
  }
  countReload();
  // A download leaves this page on screen.
  document.getElementById("signed-in").hidden = false;
  form.hidden = true;
  if (here.searchParams.has("token") || here.searchParams.has("code")) {
    for (const name of ["token", "code"]) here.searchParams.delete(name);
    history.replaceState(null, "", here);
  }
  location.reload();
}

form.addEventListener("submit", (event) => {
  event.preventDefault();
  const pasted = form.elements.token.value.trim();
  const token = new URLSearchParams(pasted.match(/\?(token=\S+)/)?.[1]).get("token") ?? pasted;
  if (!/^[ -~]+$/.test(token)) showForm("That is not this Sessionyard's token.");
  else fetchKey(token).then(goOn).catch((error) => showForm(error.message));
});

try {
  if ((await sessionyardProof.isSignedIn()) || (await fetchKey())) await goOn();
  else showForm();
} catch (error) {
  showForm(error.message);
}
