"use strict";
// Keeps a served page true: it renews the parts marked data-live, and says so when it cannot.

const ASK_EVERY_MS = 2000;
const RENEW_EVERY_MS = 30000;
const STALE_AFTER_MS = 12000;
let title = document.title;
const banner = document.getElementById("stale");
let pulse = "";
let heardAt = Date.now();
let renewedAt = heardAt;
let cause = "";

async function get(address) {
  const answer = await fetch(address, { signal: AbortSignal.timeout(STALE_AFTER_MS) });
  const text = await answer.text();
  cause = answer.redirected ? "You are signed out." : "";
  if (answer.status === 503) cause = "The fleet's status is not known.";
  if (!answer.ok || answer.redirected) throw new Error(answer.statusText);
  return text;
}

const FOCUSABLE = "a[href], button, summary, [tabindex]";
const identity = (element) => element.tagName + (element.href ?? (element.matches(".scroll") || element.textContent));

// What a person has opened, scrolled or focused in a part carries over to its twin.
function swap(part, twin) {
  const focused = part.contains(document.activeElement) && identity(document.activeElement);
  const scrolled = [...part.querySelectorAll(".scroll")].map((box) => box.scrollLeft);
  const opened = [...part.querySelectorAll("[open] > summary")].map(identity);
  for (const summary of twin.querySelectorAll("summary")) {
    summary.parentElement.open = opened.includes(identity(summary));
  }
  if (twin.outerHTML === part.outerHTML) return;
  part.replaceWith(twin);
  twin.querySelectorAll(".scroll").forEach((box, i) => (box.scrollLeft = scrolled[i] ?? 0));
  const again = [...twin.querySelectorAll(FOCUSABLE)].find((one) => identity(one) === focused);
  again?.focus({ preventScroll: true });
}

// Forms are renewed only when what they act on has changed. They close, and keep what was typed.
function swapForms(part, twin) {
  if (twin.dataset.state === part.dataset.state) return;
  for (const input of part.querySelectorAll("input:not([type=hidden])")) {
    const same = `form[action="${input.form.getAttribute("action")}"] [name="${input.name}"]`;
    if (input.value !== input.defaultValue) twin.querySelector(same)?.setAttribute("value", input.value);
  }
  part.replaceWith(twin);
}

function renew(html) {
  const fresh = new DOMParser().parseFromString(html, "text/html");
  title = fresh.title;
  for (const part of document.querySelectorAll("[data-live]")) {
    const twin = fresh.querySelector(`[data-live="${part.dataset.live}"]`);
    if (twin) (part.dataset.state ? swapForms : swap)(part, twin);
  }
  dispatchEvent(new Event("renewed"));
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
  } catch {
    // The clock below tells of it.
  }
  setTimeout(ask, ASK_EVERY_MS);
}

// By the page's own clock, since a hung server says nothing at all.
function markIfStale() {
  const isStale = Date.now() - heardAt > STALE_AFTER_MS;
  const since = document.getElementById("as-of").textContent;
  const text = `OUT OF DATE: this is how things stood at ${since}. ${cause || "The server is not answering."}`;
  if (isStale && banner.textContent !== text) banner.textContent = text;
  banner.hidden = !isStale;
  document.body.classList.toggle("stale", isStale);
  document.title = isStale ? `OUT OF DATE · ${title}` : title;
}

setTimeout(ask, ASK_EVERY_MS);
setInterval(markIfStale, 1000);
