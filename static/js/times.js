// The server prints times in the zone that the tz cookie names; relative ones age here.
const zone = Intl.DateTimeFormat().resolvedOptions().timeZone;
const hasCookie = () => document.cookie.split("; ").includes(`tz=${zone}`);
const hadCookie = hasCookie();
document.cookie = `tz=${zone}; path=/; max-age=31536000; samesite=strict`;

const CLOCK = { hour: "2-digit", minute: "2-digit", hourCycle: "h23" };
const DAY = { day: "numeric", month: "short", year: "numeric" };
const FORMATS = { clock: CLOCK, day: DAY, moment: { ...DAY, ...CLOCK } };

// The very first page was printed before there was a cookie.
if (document.documentElement.dataset.zone !== zone) {
  // Sums by day cannot be corrected here, so the server is asked again.
  if (!hadCookie && hasCookie() && document.querySelector("[data-sums-by-day]")) location.reload();
  const formats = Object.entries(FORMATS).map(([name, options]) => [name, new Intl.DateTimeFormat("en-GB", options)]);
  const byName = Object.fromEntries(formats);
  const print = (name, moment) => byName[name].format(moment).replace("Sept", "Sep");
  for (const time of document.querySelectorAll("time[data-format]")) {
    const moment = new Date(time.dateTime);
    time.title = print("moment", moment);
    if (time.dataset.format in byName) time.textContent = print(time.dataset.format, moment);
  }
}

function ago(minutes) {
  if (minutes < 1) return "just now";
  if (minutes < 60) return `${minutes}m ago`;
  return minutes < 1440 ? `${Math.floor(minutes / 60)}h ago` : `${Math.floor(minutes / 1440)}d ago`;
}

function age() {
  if (document.hidden) return;
  for (const time of document.querySelectorAll('time[data-format="ago"]')) {
    const text = ago(Math.floor((Date.now() - Date.parse(time.dateTime)) / 60000));
    if (time.textContent !== text) time.textContent = text;
  }
}
// The same wording as the `duration` template filter.
function duration(milliseconds) {
  if (milliseconds < 9950) return `${(milliseconds / 1000).toFixed(1)}s`;
  const seconds = Math.round(milliseconds / 1000);
  const [minutes, hours, days] = [60, 3600, 86400].map((size) => Math.floor(seconds / size));
  if (days) return `${days}d ${hours % 24}h`;
  if (hours) return `${hours}h ${minutes % 60}m`;
  return minutes ? `${minutes}m ${seconds % 60}s` : `${seconds}s`;
}

function countRunningTimes() {
  if (document.hidden) return;
  for (const running of document.querySelectorAll("[data-counts-from]")) {
    running.textContent = duration(Math.max(0, Date.now() - running.dataset.countsFrom));
  }
}
setInterval(countRunningTimes, 1000);
setInterval(age, 20000);
document.addEventListener("visibilitychange", age);
