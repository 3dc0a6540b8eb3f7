// The editor for a comment on a line. Its text is kept in the tab until it is saved or cancelled.
const DRAFTS = `comment-drafts:${location.pathname}`;
const drafts = JSON.parse(sessionStorage.getItem(DRAFTS) ?? "{}");

function setDraft(key, text) {
  if (!key) return;
  if (text) drafts[key] = text;
  else delete drafts[key];
  sessionStorage.setItem(DRAFTS, JSON.stringify(drafts));
}

function editor(url, fields, text) {
  const form = document.getElementById("comment-editor").content.firstElementChild.cloneNode(true);
  form.setAttribute("hx-post", url);
  for (const [name, value] of Object.entries(fields)) {
    form.append(Object.assign(document.createElement("input"), { type: "hidden", name, value }));
  }
  form.elements.text.value = text;
  return form;
}

function openEditor(file, place) {
  const key = `${file.id} ${place}`;
  const open = file.querySelector(`[data-draft="${key}"]`);
  const code = file.querySelector(`[data-place="${place}"]`);
  if (open || !code) return open;
  const [side, line] = place.split(":");
  const fields = { path: file.dataset.path, side, line, quote: code.textContent };
  const form = editor(file.dataset.commentsUrl, fields, drafts[key] ?? "");
  form.dataset.draft = key;
  const row = code.closest("table").insertRow(code.parentElement.rowIndex + 1);
  Object.assign(row.insertCell(), { colSpan: code.parentElement.cells.length }).append(form);
  htmx.process(form);
  return form;
}

function close(form) {
  setDraft(form.dataset.draft, "");
  (form.dataset.draft ? form.closest("tr") : form).remove();
}

document.addEventListener("click", ({ target }) => {
  const place = target.dataset.commentOn;
  if (place) openEditor(target.closest(".review-file"), place).elements.text.focus();
  if (target.matches("[data-discard]")) close(target.form);
  if (!target.matches("[data-edit]")) return;
  const comment = target.closest(".comment");
  const form = editor(comment.dataset.url, {}, comment.querySelector("[data-text]").textContent);
  comment.before(form);
  htmx.process(form);
  form.elements.text.focus();
});

document.addEventListener("input", ({ target }) => setDraft(target.form?.dataset.draft, target.value));
document.addEventListener("htmx:afterRequest", ({ detail }) => {
  if (detail.successful && detail.elt.matches(".comment-editor")) close(detail.elt);
});
document.addEventListener("diff-loaded", ({ target }) => {
  const file = target.closest(".review-file");
  for (const [id, place] of Object.keys(drafts).map((key) => key.split(" "))) {
    if (id === file.id) openEditor(file, place);
  }
});
