// Every page works without this. It adds live updates, search as you type, keys and copying.
// It builds no markup: it only swaps in the parts (`data-swap`) of a page that the server has rendered and escaped.

const TYPING_PAUSE = 140; // ms
const LIVE_PAUSE = 1000;
const AGEING_SECONDS = 60; // "Today" and "just now" go out of date while the store stands still
const OFFLINE = "Offline: run observer start";

const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const rendered = new Map(all("[data-swap]").map((part) => [part.id, part.innerHTML]));
let loading = null;
let loadedAt = Date.now();

// A notice belongs to the change that was just made, not to the address.
const address = new URL(location.href);
if (address.searchParams.has("done")) {
  address.searchParams.delete("done");
  history.replaceState(null, "", address);
}

// Swapping

async function load({ live = false } = {}) {
  loading?.abort();
  const request = (loading = new AbortController());
  try {
    const response = await fetch(location.href, { signal: request.signal, headers: { accept: "text/html" } });
    // An error page never updates, so a view that was left open waits for its next turn instead.
    if (live && response.status >= 500) return showConnection("Not updating: see Health");
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    const parts = all("[data-swap]").map((part) => [part, page.getElementById(part.id)]);
    if (parts.some(([, fresh]) => !fresh)) return location.reload(); // signed out, or what it showed is gone
    for (const [part, fresh] of parts) swap(part, fresh, live);
    document.title = page.title;
    document.body.dataset.version = page.body.dataset.version;
    loadedAt = Date.now();
    if (stream?.readyState === EventSource.OPEN) showConnection();
  } catch (error) {
    if (error.name !== "AbortError") showConnection(OFFLINE);
  } finally {
    if (loading === request) loading = null;
  }
}

// Keeps the reader's place: what has the focus, and what was unfolded.
function swap(part, fresh, live) {
  if (rendered.get(part.id) === fresh.innerHTML) return;
  rendered.set(part.id, fresh.innerHTML);
  const focused = part.contains(document.activeElement) && document.activeElement.id;
  const unfolded = new Set(all("details[open]", part).map((details) => details.id));
  const known = new Set(all(".row", part).map((row) => row.id));
  const anchor = scrollY > 0 && all("li[id]", part).find((item) => item.getBoundingClientRect().top >= 0);
  const top = anchor && anchor.getBoundingClientRect().top;
  part.replaceChildren(...fresh.childNodes);
  for (const details of all("details[id]", part)) details.open = unfolded.has(details.id);
  if (focused) document.getElementById(focused)?.focus({ preventScroll: true });
  if (!live) return;
  for (const row of all(".row", part)) row.classList.toggle("arrived", !known.has(row.id));
  const moved = anchor && document.getElementById(anchor.id);
  if (moved) scrollBy(0, moved.getBoundingClientRect().top - top);
}

// Live updates. A hidden tab lets go of its connection, as a browser has only six for all tabs.

let stream = null;
let latest = document.body.dataset.version;
let due = null;

function showConnection(fault = "") {
  const line = document.getElementById("connection");
  line.textContent = fault || "Live";
  line.classList.toggle("down", fault !== "");
}

const mayRefresh = () => !document.hidden && !loading && getSelection().isCollapsed;

async function catchUp() {
  if (due || latest === document.body.dataset.version || !document.querySelector("[data-live]")) return;
  due = true;
  if (mayRefresh()) {
    const asked = latest;
    await load({ live: true });
    if (latest === asked) latest = document.body.dataset.version;
  }
  due = setTimeout(() => ((due = null), catchUp()), LIVE_PAUSE);
}

function listen() {
  stream?.close();
  if (document.hidden) return;
  stream = new EventSource(`${document.body.dataset.root}/live`);
  stream.onerror = () => showConnection(OFFLINE);
  stream.onmessage = ({ data }) => {
    showConnection();
    latest = data;
    catchUp();
  };
}

addEventListener("pageshow", listen);
addEventListener("pagehide", () => stream?.close());
document.addEventListener("visibilitychange", listen);

for (const { dataset } of all("[data-live]")) {
  const pause = (dataset.every ?? AGEING_SECONDS) * 1000;
  const refresh = () => mayRefresh() && load({ live: true });
  setInterval(refresh, pause);
  document.addEventListener("visibilitychange", () => Date.now() - loadedAt > pause && refresh());
}

// Search as you type. A run of keys in one field is one step of the history.

for (const form of all("form[data-as-you-type]")) {
  let timer = null;
  let typingIn = null;
  let shown = location.search;

  const search = (field) => {
    clearTimeout(timer);
    const url = new URL(form.action);
    url.search = new URLSearchParams([...new FormData(form)].filter(([, value]) => value.trim()));
    if (url.href !== location.href) {
      history[field && field === typingIn ? "replaceState" : "pushState"](null, "", url);
      shown = location.search;
      load();
    }
    typingIn = field;
  };

  form.addEventListener("input", ({ target }) => {
    if (target.matches("select, [type=radio]")) return search(null);
    if (target.matches("[data-when-done]")) return; // half a date is only an error
    clearTimeout(timer);
    timer = setTimeout(() => search(target), TYPING_PAUSE);
  });
  form.addEventListener("change", ({ target }) => target.matches("[data-when-done]") && search(null));
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    search(null);
  });
  addEventListener("popstate", () => location.search !== shown && location.reload()); // not for the skip link
}

for (const form of all("form[data-submit-on-change]")) form.addEventListener("change", () => form.submit());

// Keys

function move(step) {
  const stops = all("[data-stop]");
  const here = stops.indexOf(document.activeElement);
  const next = here < 0 ? stops.find((stop) => stop.getBoundingClientRect().top >= 0) : stops[here + step];
  next?.focus({ preventScroll: true });
  (next?.closest("li") ?? next)?.scrollIntoView({ block: "nearest" });
}

function focusSearch() {
  const field = document.querySelector("[data-search]");
  if (field) return field.select(), field.focus();
  location.href = `${document.querySelector(".brand").href}#search`;
}

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
  const keys = event.target.matches("input:not([type=radio]), textarea, select")
    ? { Escape: event.target.matches("[data-search]") && (() => event.target.blur()) }
    : { "/": focusSearch, j: () => move(1), k: () => move(-1) };
  if (!keys[event.key]) return;
  event.preventDefault();
  keys[event.key]();
});

if (location.hash === "#search") document.querySelector("[data-search]")?.focus();

// Copying

document.addEventListener("click", async ({ target }) => {
  if (!target.dataset.copy) return;
  const source = document.getElementById(target.dataset.copy);
  try {
    await navigator.clipboard.writeText(source.textContent);
    target.textContent = "Copied";
    setTimeout(() => (target.textContent = "Copy"), 1500);
  } catch {
    getSelection().selectAllChildren(source);
  }
});
