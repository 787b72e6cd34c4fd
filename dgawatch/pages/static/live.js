"use strict";
// Keeps a served page true: it renews the parts marked data-live, and says so when it cannot.

const ASK_EVERY_MS = 2000;
const RENEW_EVERY_MS = 30000;
const STALE_AFTER_MS = 12000;
const RELOAD_IDLE_CHARTS_MS = 300000;
const title = document.title;
const banner = document.getElementById("stale");
let pulse = "";
let heardAt = Date.now();
let renewedAt = heardAt;
let touchedAt = heardAt;
let cause = "";

async function get(address) {
  const answer = await fetch(address, { signal: AbortSignal.timeout(STALE_AFTER_MS) });
  const text = await answer.text();
  cause = answer.redirected ? "You are signed out." : "";
  if (answer.status === 503) cause = "The fleet's status is not known.";
  if (!answer.ok || answer.redirected) throw new Error(answer.statusText);
  return text;
}

function renew(html) {
  const fresh = new DOMParser().parseFromString(html, "text/html");
  for (const part of document.querySelectorAll("[data-live]")) {
    const twin = fresh.querySelector(`[data-live="${part.dataset.live}"]`);
    if (!twin || twin.outerHTML === part.outerHTML) continue;
    const focused = part.contains(document.activeElement) && document.activeElement.href;
    const scrolled = [...part.querySelectorAll(".scroll")].map((box) => box.scrollLeft);
    part.replaceWith(twin);
    twin.querySelectorAll(".scroll").forEach((box, i) => (box.scrollLeft = scrolled[i] ?? 0));
    const links = [...twin.querySelectorAll("a")];
    if (focused) links.find((link) => link.href === focused)?.focus({ preventScroll: true });
  }
}

async function ask() {
  try {
    const askedAt = Date.now();
    const latest = await get("pulse");
    if (latest !== pulse || askedAt - renewedAt > RENEW_EVERY_MS) {
      renew(await get(location.href));
      [pulse, renewedAt] = [latest, askedAt];
    }
    heardAt = askedAt;
    if (document.querySelector(".chart") && askedAt - touchedAt > RELOAD_IDLE_CHARTS_MS) {
      location.reload();
    }
  } catch {
    // The clock below tells of it.
  }
  setTimeout(ask, ASK_EVERY_MS);
}

// By the page's own clock, since a hung server says nothing at all.
function markIfStale() {
  const isStale = Date.now() - heardAt > STALE_AFTER_MS;
  const since = new Date(heardAt).toLocaleString();
  const text = `OUT OF DATE: this is how things stood at ${since}. ${cause || "The server is not answering."}`;
  if (isStale && banner.textContent !== text) banner.textContent = text;
  banner.hidden = !isStale;
  document.body.classList.toggle("stale", isStale);
  document.title = isStale ? `OUT OF DATE · ${title}` : title;
}

for (const name of ["pointerdown", "keydown", "wheel"]) {
  addEventListener(name, () => (touchedAt = Date.now()), { passive: true });
}
setTimeout(ask, ASK_EVERY_MS);
setInterval(markIfStale, 1000);
