// Which sessions need the user: a count in the tab's title and, if they opt in, a notification.
import { toast } from "./toast.js";
import { sessionUrl } from "./urls.js";

const toggle = document.querySelector("[data-toggle-notifications]");
let known = null;
let count = 0;

const notifying = () => localStorage.notifications === "on" && window.Notification?.permission === "granted";

export function setTitle(title = document.title.replace(/^\(\d+\) /, "")) {
  document.title = count ? `(${count}) ${title}` : title;
}

export function showNeedsYou(sessions) {
  count = sessions.length;
  setTitle();
  document.getElementById("needs-you-count").textContent = count || "";
  if (known && notifying()) sessions.filter(({ id }) => !known.has(id)).forEach(notify);
  known = new Set(sessions.map(({ id }) => id));
}

function notify({ id, title }) {
  // With the tag, several open tabs give one notification.
  new Notification("An agent needs you", { body: title, tag: id }).addEventListener("click", () => {
    window.focus();
    location.assign(sessionUrl(id));
  });
}

function label() {
  toggle.querySelector("span").textContent = `Turn ${notifying() ? "off" : "on"} notifications`;
}

toggle.addEventListener("click", async () => {
  const wanted = !notifying();
  localStorage.notifications = wanted ? "on" : "off";
  if (wanted && (await window.Notification?.requestPermission()) !== "granted") {
    toast("The browser does not allow notifications from this page.", "bad");
  } else {
    toast(wanted ? "You will be notified when an agent needs you." : "Notifications are off.");
  }
  label();
});
label();
document.addEventListener("htmx:afterSettle", () => setTitle());
