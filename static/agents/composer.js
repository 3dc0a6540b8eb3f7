// The message box: keys, pasted images, and a draft that outlives a move to another session.
const composer = document.getElementById("composer");
// The file picker replaces an input's files, so those attached before are kept here.
const attached = new WeakMap();

function showAttachments(input) {
  const chips = [...input.files].map((file) => {
    const chip = document.createElement("button");
    chip.type = "button";
    chip.className = "button small";
    chip.textContent = `${file.name} · ${Math.ceil(file.size / 1024)} kB ✕`;
    chip.ariaLabel = `Remove ${file.name}`;
    chip.addEventListener("click", () => attach(input, [...input.files].filter((each) => each !== file)));
    return chip;
  });
  input.form.querySelector("[data-attachments]").replaceChildren(...chips);
}

function attach(input, files) {
  const list = new DataTransfer();
  for (const file of files) list.items.add(file);
  input.files = list.files;
  attached.set(input, files);
  showAttachments(input);
}

document.addEventListener("paste", (event) => {
  const input = event.target.form?.elements.images;
  const images = [...event.clipboardData.files].filter((file) => file.type.startsWith("image/"));
  if (!input || !images.length) return;
  // Office programs put a picture of copied text beside the text itself.
  if (event.clipboardData.types.includes("text/rtf")) return;
  event.preventDefault();
  attach(input, [...input.files, ...images]);
});

document.addEventListener("change", ({ target }) => {
  if (target.name === "images") attach(target, [...(attached.get(target) ?? []), ...target.files]);
});

document.addEventListener("keydown", (event) => {
  const { target } = event;
  if (event.key !== "Enter" || event.isComposing || !target.matches("form textarea")) return;
  const plainEnterSends = "enterSends" in target.dataset && !matchMedia("(pointer: coarse)").matches;
  if (event.ctrlKey || event.metaKey || (plainEnterSends && !event.shiftKey)) {
    event.preventDefault();
    target.form.requestSubmit();
  }
});

function keepDraft({ text, images }) {
  const key = `draft:${location.pathname}`;
  const save = () => (text.value ? sessionStorage.setItem(key, text.value) : sessionStorage.removeItem(key));
  let submitted = "";
  text.value ||= sessionStorage.getItem(key) ?? "";
  text.addEventListener("input", save);
  document.addEventListener("htmx:configRequest", ({ detail }) => {
    if (detail.formData.has("text")) submitted = text.value;
  });
  document.addEventListener("sent", () => {
    // What was typed while the message was on its way stays.
    if (text.value.startsWith(submitted)) text.value = text.value.slice(submitted.length);
    attach(images, []);
    save();
  });
}

if (composer) keepDraft(composer.elements);
