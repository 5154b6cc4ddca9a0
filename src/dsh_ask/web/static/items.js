// The things that a transcript is made of.
import { copyButton, h, icon } from "./dom.js";
import { spending, t } from "./text.js";

const TAGS = new Set("a blockquote br code em h1 h2 h3 h4 h5 h6 hr li ol p pre s span strong table tbody td th thead tr ul".split(" "));

/** Elements from the server's tree of Markdown. */
export function markdown(node) {
  if (typeof node === "string") return node;
  const [tag, attributes, ...children] = node;
  const outward = attributes.href && { target: "_blank", rel: "noopener noreferrer" };
  const element = h(TAGS.has(tag) ? tag : "span", { ...attributes, ...outward }, children.map(markdown));
  if (tag === "pre") return h("div.code", {}, element, copyButton("button.icon-button", () => element.textContent));
  return tag === "table" ? h("div.table", {}, element) : element;
}

/** Its content is made when it is first opened, since most never are. */
export function fold(selector, summary, createContent) {
  const ontoggle = () => {
    if (details.children.length === 1) details.append(h("div.folded", {}, createContent()));
  };
  const details = h(`details.fold${selector}`, { ontoggle }, h("summary", {}, icon("chevron"), summary));
  return details;
}

export function diff(lines) {
  const kind = (line) => ({ "+": ".added", "-": ".removed", "@": ".hunk" })[line[0]] ?? "";
  return h("pre.diff", {}, lines.map((line) => h(`span${kind(line)}`, {}, `${line}\n`)));
}

export const lineCounts = (added, removed) => h("span.changes", {}, h("ins", {}, `+${added}`), h("del", {}, `−${removed}`));

const gist = (text) => h("span.gist", {}, text.slice(0, 200));
const plain = (name, text) => fold(".aside", h("span.name", {}, name), () => h("pre", {}, text));

function call({ name, summary, arguments: given, diff: lines, result, flaw }) {
  const count = (sign) => lines.filter((line) => line[0] === sign).length;
  const changes = lines.length > 0 && lineCounts(count("+"), count("-"));
  const heading = [h("span.name", {}, name), gist(summary), flaw ? h(`span.flaw.${flaw}`, {}, t(flaw)) : changes];
  const fields = () =>
    Object.entries(given).map(([key, value]) => [h("dt", {}, key), h("dd", {}, typeof value === "string" ? value : JSON.stringify(value))]);
  return fold(result === null ? ".call.pending" : ".call", heading, () => [
    lines.length ? diff(lines) : h("dl", {}, fields()),
    result && h("pre.result", {}, result),
  ]);
}

const DRAW = {
  question({ text, quote, attachments, unread, queued }) {
    const attached = attachments.map(([name, content]) => plain(name, content));
    const note = unread && h("small", {}, t(queued ? "queued" : "unread"));
    return h(queued ? "article.question.queued" : "article.question", {}, quote && h("blockquote", {}, quote), h("p", {}, text), attached, note);
  },

  reply(reply) {
    const { reasoning, body, calls, model } = reply;
    const bill = [model, ...spending(reply)].join(" · ");
    return h(
      "article.reply",
      {},
      reasoning.trim() && fold(".thought", [h("span.name", {}, t("thought")), gist(reasoning)], () => h("p", {}, reasoning.trim())),
      body.length > 0 && h("div.markdown", {}, body.map(markdown)),
      calls.length ? h("div.calls", { title: bill }, calls.map(call)) : h("p.bill", {}, bill),
    );
  },

  aside: ({ kind, text }) => plain(t(`aside.${kind}`) ?? `${t("aside.context")} · ${kind.split("/").at(-1)}`, text),

  halt: ({ kind, text }) => h(["error", "lost"].includes(kind) ? "p.halt.error" : "p.halt", {}, text || (t(`halt.${kind}`) ?? kind)),
};

export const drawItem = (item) => DRAW[item.type](item);
