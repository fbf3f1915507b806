// Every page works without this. It adds live updates, search as you type, drafts, keys and copying.
// It builds no markup: it only swaps in the parts (`data-swap`) of a page that the server has rendered and escaped.

const TYPING_PAUSE = 140; // ms
const LIVE_PAUSE = 1000;
const AGEING_SECONDS = 60; // "Today" and "just now" go out of date while the store stands still
const OFFLINE = "Offline: run observer start";

const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const isLive = all("[data-live]").length > 0;
const posted = document.querySelector("form[data-as-you-type][method=post]");
let loading = null;
let loadedAt = Date.now();

// A notice belongs to the change that was just made, not to the address.
const address = new URL(location.href);
if (address.searchParams.has("done")) {
  sessionStorage.removeItem(location.pathname); // its draft
  address.searchParams.delete("done");
  history.replaceState(null, "", address);
}

// Swapping

async function load({ live = false } = {}) {
  loading?.abort();
  const request = (loading = new AbortController());
  try {
    const asked = posted && { method: "POST", body: new URLSearchParams(new FormData(posted)) };
    const options = { signal: request.signal, headers: { accept: "text/html" }, ...asked };
    const response = await fetch(posted?.action ?? location.href, options);
    if (response.status === 401) return showConnection("Signed out: run observer view");
    if (response.status === 404) return location.reload(); // what it showed is gone
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    const parts = all("[data-swap]").map((part) => [part, page.getElementById(part.id)]);
    // An error page never updates, so the view stays and waits for its next turn.
    if (parts.some(([, fresh]) => !fresh)) {
      return showConnection(`Not updating: ${page.querySelector("[role=alert]")?.textContent ?? "see Health"}`);
    }
    const known = new Set(all(".row"));
    const focused = document.activeElement.id;
    for (const [part, fresh] of parts) patch(part, fresh);
    if (focused) document.getElementById(focused)?.focus({ preventScroll: true }); // moving a row blurs it
    if (live) for (const row of all(".row")) row.classList.toggle("arrived", !known.has(row));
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

// Changes only what differs, so that the reader keeps their place: scrolling, selection and what was unfolded.
function patch(old, fresh) {
  if (old.isEqualNode(fresh)) return;
  if (old.nodeType !== Node.ELEMENT_NODE) return void (old.nodeValue = fresh.nodeValue);
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    if (!fresh.hasAttribute(name)) name === "open" || old.removeAttribute(name);
    else if (name !== "open") old.setAttribute(name, fresh.getAttribute(name));
  }
  const key = (node) => `${node.nodeName}#${node.id ?? ""}`;
  const spare = Map.groupBy(old.childNodes, key);
  const pairs = [...fresh.childNodes].map((child) => [spare.get(key(child))?.shift(), child]);
  for (const node of [...spare.values()].flat()) node.remove();
  for (const [place, [kept, child]] of pairs.entries()) {
    if (old.childNodes[place] !== (kept ?? child)) old.insertBefore(kept ?? child, old.childNodes[place] ?? null);
    if (kept) patch(kept, child);
  }
}

// Live updates. A hidden tab lets go of its connection, as a browser has only six for all tabs.

let stream = null;
let latest = document.body.dataset.version;
let due = null;

function showConnection(fault = "") {
  const line = document.getElementById("connection");
  line.textContent = fault || (isLive ? "Live" : "");
  line.classList.toggle("down", fault !== "");
}

const mayRefresh = () => !document.hidden && !loading;

async function catchUp() {
  if (due || latest === document.body.dataset.version || !isLive) return;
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
  stream.onerror = () => (stream.readyState === EventSource.CLOSED ? load() : showConnection(OFFLINE)); // asks why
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
    if (form === posted) return load();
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

// What was typed outlasts leaving the page, for as long as the tab lives.

for (const form of all("form[data-draft]")) {
  const key = form.dataset.draft;
  const draft = form.hasAttribute("data-typed") ? null : sessionStorage.getItem(key);
  for (const [name, value] of new URLSearchParams(draft ?? "")) if (form.elements[name]) form.elements[name].value = value;
  if (draft && form === posted) load();
  const keep = () => sessionStorage.setItem(key, new URLSearchParams(new FormData(form)));
  form.addEventListener("input", keep);
  form.querySelector("[data-discard]")?.addEventListener("click", () => sessionStorage.removeItem(key));
}

// A change is asked for once. The second click of two could also land on the page that follows.

let isSent = false;
addEventListener("pageshow", () => (isSent = false));
addEventListener("click", (event) => event.detail > 1 && event.target.closest("button") && event.preventDefault());
addEventListener("submit", (event) => {
  if (event.defaultPrevented || event.target.method !== "post") return;
  if (isSent) event.preventDefault();
  isSent = true;
});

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
