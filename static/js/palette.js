// Ctrl+K. Sessions come from the server; pages and actions are the links and buttons of this page.
import { parse } from "./morph.js";

const COMMANDS = {
  Action: `.session-actions .button, .session-tools > .button, .session-tools summary:not([aria-label]), .star,
    .session-tools .menu-items > button, .page-head .button, #mark-all-read, .new-session,
    .bar .menu-items > button:not([data-palette])`,
  View: ".session-views nav a",
  Page: ".bar nav a, .bar .menu-items > a",
};
const dialog = document.getElementById("palette");
const input = dialog.querySelector("input");
const list = dialog.querySelector("ul");
const controls = new WeakMap();
let loading = Promise.resolve();
let latest = 0;

function option(label, kind) {
  const element = parse('<li><span class="truncate"></span><span class="kind"></span></li>').firstChild;
  [element.firstChild.textContent, element.lastChild.textContent] = [label, kind];
  return element;
}

function labelOf(control) {
  const copy = control.cloneNode(true);
  copy.querySelector(".badge, kbd")?.remove();
  return control.ariaLabel ?? copy.textContent.trim().replace(/\s+/g, " ");
}

function commands(query) {
  const words = query.toLowerCase().split(/\s+/);
  const found = [];
  for (const [kind, selector] of Object.entries(COMMANDS)) {
    for (const control of document.querySelectorAll(selector)) {
      const label = labelOf(control);
      const matches = words.every((word) => ` ${label.toLowerCase()}`.includes(` ${word}`));
      if (!matches || control.disabled || control.ariaDisabled === "true") continue;
      found.push(option(label, kind));
      controls.set(found.at(-1), control);
    }
  }
  return found;
}

function select(chosen) {
  for (const each of list.children) each.ariaSelected = each === chosen;
  input.setAttribute("aria-activedescendant", chosen?.id ?? "");
  chosen?.scrollIntoView({ block: "nearest" });
}

async function refresh() {
  const [query, number] = [input.value.trim(), ++latest];
  const parameters = new URLSearchParams({ q: query });
  const response = await fetch(`${dialog.dataset.sessionsUrl}?${parameters}`).catch(() => null);
  const sessions = response?.ok ? [...parse(await response.text()).children] : [];
  if (number !== latest) return;
  const search = option(`Search all sessions for “${query}”`, "Search");
  search.dataset.href = `${dialog.dataset.searchUrl}?${parameters}`;
  // An action such as Cancel is never first unless it was typed.
  const options = query ? [...commands(query), ...sessions, search] : [...sessions, ...commands("")];
  options.forEach((each, position) => Object.assign(each, { id: `palette-${position}`, role: "option" }));
  list.replaceChildren(...options);
  select(options[0]);
}

function choose(chosen) {
  if (!chosen) return;
  dialog.close();
  if (chosen.dataset.href) location.assign(chosen.dataset.href);
  else controls.get(chosen).click();
}

export function openPalette() {
  input.value = "";
  list.replaceChildren();
  dialog.showModal();
  loading = refresh();
}

const selected = () => list.querySelector('[aria-selected="true"]');
input.addEventListener("input", () => (loading = refresh()));
input.addEventListener("keydown", async (event) => {
  if (event.isComposing || !["ArrowDown", "ArrowUp", "Enter"].includes(event.key)) return;
  event.preventDefault();
  await loading; // the key belongs to the list for what has been typed
  if (event.key === "Enter") choose(selected());
  else if (event.key === "ArrowDown") select(selected()?.nextElementSibling ?? list.firstElementChild);
  else select(selected()?.previousElementSibling ?? list.lastElementChild);
});
document.addEventListener("keydown", (event) => {
  if (event.key?.toLowerCase() !== "k" || !(event.ctrlKey || event.metaKey) || event.shiftKey || event.altKey) return;
  event.preventDefault();
  if (dialog.open) dialog.close();
  else if (!document.querySelector("dialog[open]")) openPalette();
});
dialog.addEventListener("click", ({ target }) => (target === dialog ? dialog.close() : choose(target.closest("li"))));
