// Change the page in place, so that focus, selection, typed text and whatever is open all stay.
const toggled = new WeakSet();

document.addEventListener("click", ({ target }) => {
  const toggle = target.closest(".fold-toggle, .unclamp");
  toggle?.setAttribute("aria-expanded", toggle.getAttribute("aria-expanded") !== "true");
  const element = toggle ?? target.closest("summary")?.parentElement;
  if (element) toggled.add(element);
});
document.addEventListener("input", ({ target }) => toggled.add(target));

// The server may open what the reader has not touched, but it closes nothing.
function beforeAttributeUpdated(name, element, change) {
  if (name === "open") return change !== "remove" && !toggled.has(element);
  if (name === "aria-expanded") return !toggled.has(element) && element.getAttribute(name) !== "true";
  return !(toggled.has(element) && ["value", "checked"].includes(name));
}

// Text that the reader asked for is kept in place of its excerpt, and a part that loads itself
// is kept until its id changes.
const beforeNodeMorphed = (old) => !(old instanceof Element && old.matches(".section[data-expanded], [data-loads-itself]"));
document.addEventListener("htmx:beforeSwap", ({ target }) => target.closest(".section")?.toggleAttribute("data-expanded", true));

export function morph(element, html, morphStyle = "innerHTML") {
  const callbacks = { beforeAttributeUpdated, beforeNodeMorphed };
  // This option also freezes the focused element's children, so only a field may have it.
  const ignoreActiveValue = document.activeElement.matches("input, textarea, select");
  Idiomorph.morph(element, html, { morphStyle, ignoreActiveValue, callbacks });
  htmx.process(element);
}

export function parse(html) {
  const template = document.createElement("template");
  template.innerHTML = html;
  return template.content;
}
