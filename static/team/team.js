// What only the team server's pages do.
import { toast } from "../js/toast.js";

// A session that is deleted or no longer shared leaves the screen too.
const gone = document.getElementById("session-gone");
if (gone) new MutationObserver(() => gone.hidden || location.reload()).observe(gone, { attributes: true });

document.addEventListener("submit", (event) => {
  const question = event.submitter?.dataset.confirm ?? event.target.dataset.confirm;
  if (question && !confirm(question)) event.preventDefault();
});

document.addEventListener("click", ({ target }) => {
  const reason = target.closest("[data-why-not]")?.dataset.whyNot;
  if (reason) toast(reason);
});

const composer = document.getElementById("composer");
composer?.addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  composer.requestSubmit();
});
composer?.addEventListener("htmx:afterRequest", ({ detail }) => detail.successful && composer.reset());
