// History's filters. Each choice is a navigation, so it is in the URL and Back undoes it.
const filters = document.querySelector(".filters");
let typing = false; // a date changes with each digit, so a typed one waits for Enter or Tab
filters.addEventListener("keydown", ({ target }) => (typing = target.type === "date"));
filters.addEventListener("pointerdown", () => (typing = false));
filters.addEventListener("change", () => typing || filters.requestSubmit());
filters.addEventListener("focusout", ({ target }) => {
  if (target.type === "date" && target.value !== target.defaultValue) filters.requestSubmit();
});
filters.addEventListener("formdata", ({ formData }) => {
  for (const [name, value] of [...formData]) if (!value) formData.delete(name);
});
// After Back, the browser would restore the choice that led away from this page.
addEventListener("pageshow", () => filters.reset());
