// Talking to the server: requests, and the one event stream that each tab keeps.
import { arrive, findServer, moveTo } from "./handover.js";
import { t } from "./text.js";

const EVENTS = "hello q resolve config counters started titled ended live saved grew listed changed notice approvals glance".split(" ");
const RETRY_MS = 1500;

// The address that let us in holds a secret, and this page's key is kept in its place.
const granted = document.querySelector("meta[name=page-key]").content;
if (granted) localStorage.setItem("key", granted);
export const hasJustArrived = Boolean(granted);
const brought = arrive();
/** What this tab brought from the last server. Any site can write an address, but not one that gets in. */
export const luggage = JSON.parse(hasJustArrived ? brought : null) ?? {};
Object.assign(sessionStorage, luggage.storage);
// Asked for only now, while the server that sent this page is known to be there.
const pass = request(address("/api/pass"), { method: "POST", body: "{}" });

const bus = new EventTarget();
let source = null;
let watching = null;

/** The ids of the sessions that are running. */
export const running = new Set();
/** The requests that wait for a decision, by id. */
export const approvals = new Map();

export function on(names, listener, signal) {
  for (const name of names.split(" ")) bus.addEventListener(name, (event) => listener(event.detail), { signal });
}

export const emit = (name, detail) => bus.dispatchEvent(new CustomEvent(name, { detail }));

function address(path, query) {
  const given = Object.entries({ ...query, key: localStorage.getItem("key") }).filter(([, value]) => value != null);
  return `${path}?${new URLSearchParams(given)}`;
}

/** Throws an error that has the server's `error` as its message, and its other fields. */
async function request(url, options) {
  const response = await fetch(url, options).catch((cause) => {
    throw new Error(t("offline"), { cause });
  });
  if (response.ok) return response.json();
  const refusal = await response.json().catch(() => ({ error: t(response.status === 413 ? "tooLong" : "locked") }));
  throw Object.assign(new Error(refusal.error), refusal);
}

/** Throws unless our own server is there. If the next one is, the tab sets off for it. */
async function checkServer() {
  if (source?.readyState === EventSource.OPEN) return;
  const { secret, ticket } = await pass;
  const { port, isRestarted } = await findServer(secret);
  if (!isRestarted) return;
  moveTo(port, ticket, { storage: { ...sessionStorage }, focus: document.activeElement.dataset.unsent });
  throw new Error(t("offline"));
}

export const get = (path, query) => checkServer().then(() => request(address(path, query)));
export const post = (path, body) => checkServer().then(() => request(address(path), { method: "POST", body: JSON.stringify(body) }));

/** Follow one session closely, or none. */
export async function watch(session) {
  const attempt = (watching = { session });
  const retry = () => setTimeout(() => watching === attempt && watch(session), RETRY_MS);
  source?.close();
  const problem = await checkServer().catch(({ message }) => message);
  if (watching !== attempt) return;
  if (problem) {
    emit("lost", problem);
    return retry();
  }
  // A browser allows six connections to a server, so a hidden tab holds none, and only glances now and then.
  source = new EventSource(address(document.hidden ? "/api/glance" : "/api/events", { watch: session }));
  for (const name of EVENTS) source.addEventListener(name, ({ data }) => emit(name, JSON.parse(data)));
  source.onerror = () => {
    source.close(); // Or the browser would connect again without the check.
    retry();
  };
}

function setApprovals(pending) {
  approvals.clear();
  for (const approval of pending) approvals.set(approval.id, approval);
}

document.addEventListener("visibilitychange", () => watching && watch(watching.session));
on("hello glance", (state) => {
  running.clear();
  state.running.forEach((session) => running.add(session));
  setApprovals(state.approvals);
});
on("approvals", setApprovals);
on("started", ({ session }) => running.add(session));
on("ended", ({ session }) => running.delete(session));
