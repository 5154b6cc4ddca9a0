// Outlasting a restart. Once the server stops its port may be anyone's, so a tab says nothing there until the
// answer is signed. web/handover.py has the other side.
import { t } from "./text.js";

const TYPING_PAUSE_MS = 1500;
const LONGEST_ADDRESS = 1_000_000; // Firefox refuses more.

const bytes = (text) => new TextEncoder().encode(text);
const hex = (buffer) => Array.from(new Uint8Array(buffer), (byte) => byte.toString(16).padStart(2, "0")).join("");

export let isMoving = false;
let typedAt = 0;
addEventListener("input", () => (typedAt = Date.now()));

async function sign(secret, text) {
  const key = await crypto.subtle.importKey("raw", bytes(secret), { name: "HMAC", hash: "SHA-256" }, false, ["sign"]);
  return hex(await crypto.subtle.sign("HMAC", key, bytes(text)));
}

/** `{ port, isRestarted }`. Throws unless the server that gave `secret` answers, or the one after it. */
export async function findServer(secret) {
  const challenge = crypto.randomUUID();
  const reply = fetch(`/whereabouts?challenge=${challenge}`, { credentials: "omit" }).then((response) => response.json());
  const { port, own, last } = await reply.catch(() => ({}));
  const signature = await sign(secret, `${challenge} ${port}`);
  if (signature !== own && signature !== last) throw new Error(t("offline"));
  return { port, isRestarted: signature === last };
}

/** Go to the next server, unless that would lose keystrokes. Storage stays with its port, so `luggage` goes along. */
export function moveTo(port, ticket, luggage) {
  const fields = new URLSearchParams(location.hash.slice(1));
  fields.set("luggage", JSON.stringify(luggage));
  const address = `http://${location.hostname}:${port}/?ticket=${ticket}#${fields}`;
  if (isMoving || Date.now() - typedAt < TYPING_PAUSE_MS || address.length > LONGEST_ADDRESS) return;
  isMoving = true;
  location.replace(address);
}

/** Clear the address of its secret, and return the luggage that it held, if any. */
export function arrive() {
  const fields = new URLSearchParams(location.hash.slice(1));
  const luggage = fields.get("luggage");
  fields.delete("luggage");
  history.replaceState(null, "", fields.size ? `/#${fields}` : "/");
  return luggage;
}
