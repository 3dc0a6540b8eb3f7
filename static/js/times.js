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
setInterval(age, 20000);
document.addEventListener("visibilitychange", age);
