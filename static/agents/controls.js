// The forms and buttons that drive agents.
import { toast } from "../js/toast.js";
import "./composer.js";
import "./switching.js";

document.addEventListener("click", ({ target }) => {
  const disabled = target.closest("[data-why-not]");
  if (disabled) toast(disabled.dataset.whyNot);

  const recent = target.closest("[data-directory]");
  if (recent) {
    const field = document.getElementById("cwd");
    field.value = recent.dataset.directory;
    field.dispatchEvent(new Event("input"));
  }
});

// Until the new directory's branches arrive, the old one's must not be sent.
document.getElementById("cwd")?.addEventListener("input", () => {
  document.getElementById("base")?.setAttribute("disabled", "");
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

document.addEventListener("installed", ({ detail }) => {
  document.querySelector(`[data-readiness="${CSS.escape(detail.value)}"]`).textContent = "installed";
});
