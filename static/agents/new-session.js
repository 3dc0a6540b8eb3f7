// New session: choices survive Back, a reload, and a change of agent or directory.
// They are kept with the history entry. The browser's own restoring is off, since it knows nothing
// of the fields that are loaded for each agent and directory.
const form = document.querySelector(".new-session-form");
const { cwd } = form.elements;
const SAVE_DELAY_MS = 400;
const chosen = history.state?.chosen ?? {};
const loadedFor = { agent: form.elements.agent.value, cwd: null };
let saveTimer;
let waitingStart = null;

const save = () => history.replaceState({ chosen }, "");

const keyOf = ({ name, type, value }) => (type === "checkbox" ? `${name}=${value}` : name);

function remember(field) {
  const { name, type, value, checked, selectedOptions } = field;
  if (!name || type === "file") return;
  chosen[keyOf(field)] = { value: type === "checkbox" ? checked : value, label: selectedOptions?.[0].text };
}

// Returns whether every choice is still on offer.
function restore(part) {
  let isWhole = true;
  for (const field of part.querySelectorAll("[name]")) {
    if (!(keyOf(field) in chosen)) continue;
    const { value, label } = chosen[keyOf(field)];
    if (field.type === "checkbox") field.checked = value;
    else if (field.type === "radio") field.checked ||= field.value === value;
    else if (!field.options || [...field.options].some((option) => option.value === value)) field.value = value;
    else {
      const note = Object.assign(document.createElement("p"), { className: "notice warn small", role: "status" });
      note.dataset.notOffered = "";
      note.textContent = `“${label}” is not offered here, so this is now “${field.selectedOptions[0].text}”.`;
      field.closest(".field").append(note);
      isWhole &&= !field.checkVisibility();
    }
  }
  return isWhole;
}

const isLoaded = () => loadedFor.agent === form.elements.agent.value && loadedFor.cwd === cwd.value;

form.addEventListener("input", ({ target }) => {
  remember(target);
  target.closest(".field")?.querySelector("[data-not-offered]")?.remove();
  clearTimeout(saveTimer);
  saveTimer = setTimeout(save, SAVE_DELAY_MS);
});
form.addEventListener("change", save);

function offerOtherAgents() {
  for (const box of form.querySelectorAll('[name="also"]')) {
    box.disabled = box.parentElement.hidden = box.value === form.elements.agent.value;
  }
}
form.addEventListener("change", offerOtherAgents);

form.addEventListener("click", ({ target }) => {
  const recent = target.closest("[data-directory]");
  if (!recent) return;
  cwd.value = recent.dataset.directory;
  for (const type of ["input", "change"]) cwd.dispatchEvent(new Event(type, { bubbles: true }));
});

form.addEventListener("htmx:afterSwap", ({ target }) => {
  if (target.matches("#agent-options, #directory-options") && !restore(target)) waitingStart = null;
});

// Start waits for the options of what is chosen now, so that it never sends another's.
form.addEventListener("htmx:confirm", (event) => {
  if (event.target !== form) return;
  save();
  if (isLoaded()) return;
  event.preventDefault();
  waitingStart = event.detail.issueRequest;
});

form.addEventListener("htmx:afterRequest", ({ detail: { elt, requestConfig } }) => {
  const name = { agents: "agent", cwd: "cwd" }[elt.id];
  if (!name) return;
  loadedFor[name] = requestConfig.formData.get(name) ?? "";
  if (!isLoaded()) return;
  waitingStart?.(true);
  waitingStart = null;
});

document.addEventListener("installed", ({ detail }) => {
  document.querySelector(`[data-readiness="${CSS.escape(detail.value)}"]`).textContent = "installed";
});

restore(form);
offerOtherAgents();
// htmx listens only once the document is ready.
document.addEventListener("DOMContentLoaded", () => {
  if (loadedFor.agent !== form.elements.agent.value) htmx.trigger("#agents", "change");
});
