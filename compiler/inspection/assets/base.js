"use strict";
// What every page shares. Text only ever enters the document as text nodes.

const data = JSON.parse(document.getElementById("data").textContent);

/** An element, as in el("button.chip", {onclick}, "text"). False and null are left out. */
function el(spec, ...parts) {
  const [tag, ...classes] = spec.split(".");
  const node = ["svg", "path", "rect"].includes(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag || "div");
  node.classList.add(...classes.filter(Boolean));
  for (const part of parts.flat(Infinity)) {
    if (part === false || part == null) continue;
    if (part instanceof Node || typeof part !== "object") node.append(part);
    else for (const [name, value] of Object.entries(part)) {
      if (name.startsWith("on")) node[name] = value;
      else if (value != null) node.setAttribute(name, value);
    }
  }
  return node;
}

const hue = (number) => `hue-${number % 8}`;
const when = (holds, name) => (holds ? name : "");
const plural = (count, noun) => `${count.toLocaleString("en")} ${noun}${when(count !== 1, "s")}`;

function pageHeader(title, subtitle) {
  const root = document.documentElement;
  const onclick = () => {
    const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
    root.dataset.theme = (root.dataset.theme ?? system) === "dark" ? "light" : "dark";
  };
  return el("header", el("h1", title), el("p.soft", subtitle),
    el("button.plain", { onclick, id: "theme" }, "Light / dark"));
}

/** Refills a container. Focus stays with the control that has the same `data-key`. */
function refill(container, ...children) {
  const focused = container.contains(document.activeElement) && document.activeElement.dataset.key;
  container.replaceChildren(...children.flat().filter(Boolean));
  // Tab enters each group once, and the arrow keys move within it.
  for (const group of container.querySelectorAll(".arrows")) {
    const buttons = [...group.querySelectorAll("button")];
    const entry = buttons.find((b) => b.dataset.key === focused)
      ?? buttons.find((b) => b.matches(".chosen, [aria-current]")) ?? buttons[0];
    for (const button of buttons) button.tabIndex = button === entry ? 0 : -1;
  }
  if (focused) {
    container.querySelector(`[data-key="${CSS.escape(focused)}"]`)?.focus({ preventScroll: true });
  }
}

function neighbour(buttons, from, key) {
  const across = { ArrowLeft: -1, ArrowRight: 1 }[key];
  if (across) return buttons[buttons.indexOf(from) + across];
  const direction = { ArrowUp: -1, ArrowDown: 1 }[key];
  const here = from.getBoundingClientRect();
  const distance = (button) => {
    const there = button.getBoundingClientRect();
    const down = (there.top - here.top) * direction;
    return down > 4 ? down * 100 + Math.abs(there.left - here.left) : Infinity;
  };
  const distances = buttons.map(distance);
  const least = distances.reduce((a, b) => Math.min(a, b));
  return least < Infinity ? buttons[distances.indexOf(least)] : undefined;
}

addEventListener("keydown", (event) => {
  const group = event.target.closest?.(".arrows");
  if (!group || !event.key.startsWith("Arrow") || event.altKey || event.metaKey) return;
  const next = neighbour([...group.querySelectorAll("button")], event.target, event.key);
  if (!next) return;
  event.preventDefault();
  [event.target.tabIndex, next.tabIndex] = [-1, 0];
  next.focus();
});

/** Draws curves behind a `.wired` container's content. Each link is [from, to, lit]. */
function wire(container, links) {
  const frame = container.getBoundingClientRect();
  const paths = links.map(([from, to, lit]) => {
    const [a, b] = [from, to].map((node) => node.getBoundingClientRect());
    const [x0, x1] = [a, b].map((box) => box.left + box.width / 2 - frame.left);
    const [y0, y1] = [a.bottom - frame.top, b.top - frame.top];
    const bend = Math.max(14, Math.abs(y1 - y0) / 2);
    const d = `M${x0} ${y0}C${x0} ${y0 + bend} ${x1} ${y1 - bend} ${x1} ${y1}`;
    return el(`path.${when(lit, "lit")}`, { d });
  });
  container.querySelector(":scope > .wires")?.remove();
  container.prepend(el("svg.wires", { "aria-hidden": true }, paths));
}
