// A file's diff is loaded when it comes near the screen, and again when its version has changed.
const near = new Set();
const states = new WeakMap();
const observer = new IntersectionObserver((changes) => {
  for (const { target, isIntersecting } of changes) {
    if (isIntersecting) near.add(target);
    else near.delete(target);
  }
  loadFiles();
}, { rootMargin: "800px" });

async function load(file, state) {
  const body = file.querySelector(".file-body");
  const wanted = `${file.dataset.url}&${new URLSearchParams(state.options)}&version=${file.dataset.version}`;
  const isWriting = () => body.querySelector(".comment-editor");
  if (wanted === state.loaded || isWriting() || !file.querySelector("details").open) return;
  state.loaded = wanted;
  const response = await fetch(wanted, { headers: { "HX-Request": "true" } }).catch(() => null);
  const text = await response?.text();
  if (state.loaded !== wanted) return;
  if (!response || isWriting()) return void (state.loaded = null); // the next refresh tries again
  if (response.ok) body.innerHTML = text;
  else body.replaceChildren(Object.assign(document.createElement("p"), { className: "remark", textContent: text }));
  htmx.process(body);
  body.dispatchEvent(new Event("diff-loaded", { bubbles: true }));
}

export function loadFiles() {
  for (const file of document.querySelectorAll(".review-file")) {
    if (!states.has(file)) {
      states.set(file, { options: { open: "" } });
      observer.observe(file);
    }
    if (near.has(file)) load(file, states.get(file));
  }
}

document.addEventListener("toggle", ({ target }) => target.matches(".review-file > details") && near.has(target.parentElement) && loadFiles(), true);
document.addEventListener("click", ({ target }) => {
  const button = target.closest("[data-show-lines], [data-show-large]");
  if (!button) return;
  const { options } = states.get(button.closest(".review-file"));
  if (button.dataset.showLines) options.open += `${button.dataset.showLines},`;
  else options.large = "1";
  loadFiles();
});
