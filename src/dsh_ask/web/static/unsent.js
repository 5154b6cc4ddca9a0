// Text that was typed and not yet sent. The browser's storage keeps it through a reload, and the server's copy
// brings it to the next server's port. Each record is `{ text, about }`, under a kind (such as "message") and an id.
import { coalesce } from "./dom.js";
import { isMoving } from "./handover.js";
import { get, hasJustArrived, luggage, on, post } from "./server.js";

const COPY_MS = 100;

const keyOf = (kind, id) => `unsent ${kind} ${id}`;
// The changes that the server has yet to take. Were a reload to drop them, text that was sent would come back.
const uncopied = new Map(JSON.parse(sessionStorage.getItem("uncopied")));
const typedIn = new WeakSet();

const copyToServer = coalesce(async () => {
  const changes = [...uncopied];
  if (changes.length) await post("/api/unsent", Object.fromEntries(changes));
  for (const [key, record] of changes) if (uncopied.get(key) === record) uncopied.delete(key);
  saveUncopied();
}, COPY_MS);

function store(key, record, storage = localStorage) {
  try {
    if (record) storage.setItem(key, record);
    else storage.removeItem(key);
  } catch (full) {
    console.warn(full);
  }
}

const saveUncopied = () => store("uncopied", JSON.stringify([...uncopied]), sessionStorage);

export const unsentText = (kind, id) => JSON.parse(localStorage.getItem(keyOf(kind, id)))?.text ?? "";

export function allUnsent(kind) {
  const keys = Object.keys(localStorage).filter((key) => key.startsWith(keyOf(kind, "")));
  return keys.map((key) => JSON.parse(localStorage.getItem(key)));
}

export function setUnsent(kind, id, text, about) {
  const record = text.trim() ? JSON.stringify({ text, about }) : null;
  store(keyOf(kind, id), record);
  uncopied.set(keyOf(kind, id), record);
  saveUncopied();
  copyToServer();
}

/** Or the rest of a sentence would be taken for shortcuts. */
function resumeIn(box) {
  luggage.focus = null;
  box.focus();
  box.selectionStart = box.value.length;
}

/** Fill `box` with what was left in it, and keep what is typed from now on. */
export function keepTyping(box, kind, id, about) {
  box.value = unsentText(kind, id);
  box.dataset.unsent = keyOf(kind, id);
  if (luggage.focus === box.dataset.unsent) setTimeout(() => resumeIn(box));
  box.addEventListener("input", () => {
    typedIn.add(box);
    setUnsent(kind, id, box.value, about);
  });
  return box;
}

/** A box that only shows another tab's text must not go on offering it once it is sent. */
function followOtherTab({ key, newValue }) {
  const box = document.querySelector(`textarea[data-unsent="${CSS.escape(key)}"]`);
  if (box && !typedIn.has(box)) box.value = JSON.parse(newValue)?.text ?? "";
}

/** With the server away, this tab alone can bring it what has been typed since. */
function confirmLeaving(event) {
  if (!isMoving && [...uncopied.values()].some(Boolean)) event.preventDefault();
}

/** Call this before any box is made. */
export async function restoreUnsent() {
  addEventListener("storage", followOtherTab);
  on("hello", copyToServer);
  on("hello", () => removeEventListener("beforeunload", confirmLeaving));
  on("lost", () => addEventListener("beforeunload", confirmLeaving));
  if (!hasJustArrived) return;
  for (const [key, record] of Object.entries(await get("/api/unsent"))) store(key, localStorage.getItem(key) ?? record);
  for (const [key, record] of uncopied) store(key, record);
}
