// The page's entry point: puts its parts together, and handles what belongs to none of them.
import { startApprovals } from "./approvals.js";
import { startBubbles, openNewestBubble } from "./bubbles.js";
import { byId } from "./dom.js";
import { startPanel } from "./panel.js";
import { currentRoute } from "./route.js";
import { on, watch } from "./server.js";
import { SessionView } from "./session.js";
import { markCurrent, startSidebar } from "./sidebar.js";
import { language, t } from "./text.js";
import { restoreUnsent } from "./unsent.js";
import { showWelcome } from "./welcome.js";

const SHORTCUTS = {
  "/": () => {
    setMenu(true);
    byId("search").select();
  },
  b: openNewestBubble,
  n: () => byId("new").click(),
};

let leaving = new AbortController();

function navigate(event) {
  leaving.abort();
  leaving = new AbortController();
  const { session, hit } = currentRoute();
  if (session) new SessionView(byId("view"), session, hit, leaving.signal);
  else showWelcome(byId("view"), leaving.signal);
  // Not as the page opens, when keys must do what its hints say.
  if (event) focusNewSession();
  markCurrent();
  watch(session);
}

function focusNewSession() {
  document.querySelector(".welcome textarea")?.focus();
}

function setMenu(isOpen) {
  byId("menu").ariaExpanded = String(isOpen);
}

function onKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing || event.defaultPrevented) return;
  const isTyping = event.target.matches("textarea, select, input:not([type=radio], [type=checkbox], [type=range])");
  if (event.key === "Escape") {
    setMenu(false);
    if (isTyping) event.target.blur();
  } else if (!isTyping && Object.hasOwn(SHORTCUTS, event.key)) {
    event.preventDefault();
    SHORTCUTS[event.key]();
  }
}

function showConnection(problem) {
  byId("offline").hidden = !problem;
  byId("offline").textContent = problem === t("offline") ? `${problem} ${t("restart")}` : problem;
}

document.documentElement.lang = language;
for (const element of document.querySelectorAll("[data-label]")) {
  element.ariaLabel = t(element.dataset.label);
  if (element.matches("input")) element.placeholder = element.ariaLabel;
  if (element.matches("a, button")) element.title = element.ariaLabel;
}
byId("menu").onclick = () => setMenu(byId("menu").ariaExpanded !== "true");
byId("new").onclick = (event) => {
  if (!currentRoute().session) event.preventDefault();
  focusNewSession();
};
byId("view").onclick = () => setMenu(false);
byId("sidebar").onclick = ({ target }) => {
  if (target.closest("a")) setMenu(false);
};
on("hello", () => showConnection(null));
on("lost", showConnection);
await restoreUnsent().catch(console.warn); // The stream reports a server that is away.
addEventListener("keydown", onKey);
addEventListener("hashchange", navigate);
startApprovals();
startBubbles();
startPanel();
startSidebar();
navigate();
