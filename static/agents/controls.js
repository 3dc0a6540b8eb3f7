// The forms and buttons that drive agents.
import { toast } from "../js/toast.js";
import "./composer.js";
import "./switching.js";

document.addEventListener("click", ({ target }) => {
  const disabled = target.closest("[data-why-not]");
  if (disabled) toast(disabled.dataset.whyNot);
});

// A live page can disable a button in place, and htmx still listens to it.
document.addEventListener("htmx:confirm", (event) => {
  if (event.target.matches("[data-why-not]")) event.preventDefault();
});

// Delegate: a type fills in its settings, where they can be seen, but never over the user's own.
document.addEventListener("input", ({ target }) => {
  if (!target.matches(".delegate [name]")) return;
  target.dataset.edited = "";
  if (target.name !== "subagent_type") return;
  const settings = JSON.parse(target.selectedOptions[0].dataset.settings ?? "{}");
  for (const field of target.form.querySelectorAll("input:not([data-edited])")) {
    if (field.type === "checkbox") field.checked = settings[field.name] ?? field.defaultChecked;
    else field.value = settings[field.name] ?? "";
  }
});

// A form with a place for its refusal keeps it in view, where a toast would fade.
document.body.addEventListener("htmx:responseError", (event) => {
  const { elt, xhr } = event.detail;
  const place = elt.matches("form") && elt.querySelector("[data-refusal]");
  if (!place || !xhr.getResponseHeader("Content-Type")?.startsWith("text/plain")) return;
  event.stopPropagation();
  place.textContent = xhr.responseText;
  place.hidden = false;
  place.scrollIntoView({ block: "nearest" });
});
