// Keys. Pages mark what j and k stop at with data-row, and a key's button or field with data-key.
export function inView(element) {
  const { top, bottom } = element.getBoundingClientRect();
  return bottom > parseFloat(getComputedStyle(element).scrollMarginTop) - 1 && top < innerHeight;
}

function step(direction, scope = document) {
  const rows = [...scope.querySelectorAll("[data-row]")].filter((row) => row.checkVisibility());
  const current = rows.findLastIndex((row) => row.contains(document.activeElement));
  const next = current >= 0 && inView(rows[current]) ? rows[current + direction] : rows.find(inView) ?? rows[0];
  next?.focus({ preventScroll: true });
  next?.scrollIntoView({ block: "nearest" });
}

function press(element) {
  if (element.matches("input")) element.select();
  else element.click();
}

const KEYS = {
  "/": () => press(document.getElementById("search")),
  "?": () => document.getElementById("keys").showModal(),
  j: () => step(1),
  k: () => step(-1),
};

function actionFor(event) {
  const field = event.target.closest("input, textarea, select, [contenteditable]");
  const name = event.altKey ? `Alt+${event.key}` : event.key;
  const bound = document.querySelector(`[data-key="${CSS.escape(name)}"]`);
  const search = event.target.closest(".search, .find");
  if (search && name === "Escape") return () => event.target.blur();
  if (search && (name === "ArrowDown" || name === "ArrowUp")) {
    return () => step(name === "ArrowDown" ? 1 : -1, document.getElementById(search.matches(".find") ? "matches" : "search-results"));
  }
  // In a field with text, Alt+arrow moves by words.
  if (field && (!event.altKey || field.value)) return null;
  return bound ? () => press(bound) : KEYS[name];
}

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.defaultPrevented) return;
  if (document.querySelector("dialog[open]")) return;
  const action = actionFor(event);
  if (!action) return;
  event.preventDefault();
  action();
});
