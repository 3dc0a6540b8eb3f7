// What every page does: menus, dialogs, toasts, the theme and the reader's time zone.
import "./keys.js";
import "./times.js";
import { connect } from "./live.js";
import { openPalette } from "./palette.js";
import { toast } from "./toast.js";

const actions = {
  open: (button) => document.querySelector(button.dataset.open).showModal(),
  palette: openPalette,
  close: (button) => button.closest("dialog").close(),
  copy: async (button) => {
    await navigator.clipboard.writeText(button.dataset.copy);
    toast("Copied");
  },
  "toggle-theme": () => {
    const root = document.documentElement;
    const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
    root.dataset.theme = (root.dataset.theme ?? system) === "dark" ? "light" : "dark";
    // Back at the system's theme, the page follows the system again.
    const age = root.dataset.theme === system ? 0 : 31536000;
    document.cookie = `theme=${root.dataset.theme}; path=/; max-age=${age}; samesite=strict`;
  },
};

function closeMenus(except) {
  for (const menu of document.querySelectorAll("details.menu[open]")) {
    if (menu !== except) menu.open = false;
  }
}

document.addEventListener("click", ({ target }) => {
  const chosen = target.closest(".menu-items > a, .menu-items > button");
  closeMenus(chosen ? null : target.closest("details.menu"));
  for (const [name, action] of Object.entries(actions)) {
    const button = target.closest(`[data-${name}]`);
    if (button) action(button);
  }
});

// Chromium fetches a download link past the service worker, so it would arrive without the proof.
document.addEventListener("click", (event) => {
  const link = event.target.closest("a[download]");
  if (link?.origin !== location.origin) return;
  event.preventDefault();
  location.assign(link.href);
});

// An action happens once. The second half of a double click could also land on the button that
// has taken the first one's place, such as the next request's Allow.
const ACTING = '[hx-post]:not(form), [hx-target="#dialog"]:not(form), form:is([hx-post], [method="post"]) button';
document.addEventListener("click", (event) => {
  const control = event.target.closest(ACTING);
  if (!control || !(event.detail > 1 || control.closest(".htmx-request"))) return;
  event.preventDefault();
  event.stopPropagation();
}, true);

document.addEventListener("keydown", ({ key }) => {
  if (key === "Escape") closeMenus();
});

document.addEventListener("htmx:afterSwap", ({ target }) => {
  if (target.id === "dialog") target.querySelector("dialog")?.showModal();
});

document.addEventListener("htmx:afterRequest", ({ detail }) => {
  if (detail.successful && detail.elt.matches("[data-close-after]")) detail.elt.closest("dialog")?.close();
});

document.addEventListener("htmx:responseError", ({ detail: { xhr } }) => {
  const type = xhr.getResponseHeader("Content-Type") ?? "";
  let message = `The server answered ${xhr.status} ${xhr.statusText}`;
  if (type.startsWith("text/plain")) message = xhr.responseText;
  if (type.startsWith("application/json")) message = JSON.parse(xhr.responseText).error;
  toast(message, "bad");
});
document.addEventListener("htmx:sendError", () => toast("Sessionyard cannot be reached.", "bad"));
document.addEventListener("toast", ({ detail }) => toast(detail.value));

// A session's page connects by itself, with its cursor.
const live = document.querySelector("[data-live]")?.dataset.live ?? "";
const filters = live === "history" ? Object.fromEntries(new URLSearchParams(location.search)) : {};
if (live !== "session") connect(() => ({ ...filters, page: live }));
