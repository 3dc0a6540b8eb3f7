const SECONDS = { plain: 4, bad: 12 };

export function toast(message, tone = "plain") {
  const toasts = document.getElementById("toasts");
  const element = document.createElement("div");
  element.className = `toast ${tone}`;
  element.textContent = message;
  element.addEventListener("click", () => getSelection().isCollapsed && element.remove());
  toasts.append(element);
  // Showing it anew puts it above any dialog that has opened since.
  toasts.hidePopover();
  toasts.showPopover();
  setTimeout(() => element.remove(), SECONDS[tone] * 1000);
}
