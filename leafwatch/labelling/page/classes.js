// The buttons of the classes, their keys, and the box that finds or adds one.

import { byId, make } from "./dom.js";

// s skips, u undoes and n starts a new class.
const KEYS = [..."1234567890abcdefghijklmopqrtvwxyz"];
const FEW = 8;

// A class keeps its place, and so its key, for as long as the page is open.
const places = [];
let current = new Set();
let proposed = new Set();
let guess = null;
let cursor = 0;
let choose;

const find = byId("find");
const folded = (text) => text.trim().toLowerCase();

function offered() {
  const typed = folded(find.value);
  const names = places.filter((name) => current.has(name));
  if (!typed) return names;
  const closeness = (name) => (folded(name) === typed) + folded(name).startsWith(typed);
  const matches = names.filter((name) => folded(name).includes(typed));
  matches.sort((a, b) => closeness(b) - closeness(a));
  return matches.some((name) => folded(name) === typed) ? matches : [...matches, find.value.trim()];
}

function button(name, index) {
  const searching = Boolean(folded(find.value));
  const key = searching ? index === cursor && "↵" : KEYS[places.indexOf(name)];
  const element = make("button", "", make("kbd", key ? "" : "none", key || ""), make("bdi", "", name));
  if (!current.has(name)) element.append(make("span", "tag", "add as a new class"));
  else if (name === guess) element.append(make("span", "tag guess", "guess"));
  else if (proposed.has(name)) element.append(make("span", "tag", "new"));
  element.classList.toggle("chosen", searching && index === cursor);
  element.onclick = () => pick(name);
  return element;
}

function draw() {
  const list = byId("classes");
  list.className = current.size > FEW ? "many" : "";
  list.classList.toggle("found", Boolean(folded(find.value)));
  find.placeholder = current.size > FEW ? `Find among ${current.size}, or add a class` : "Find or add a class";
  list.replaceChildren(...offered().map(button));
  list.querySelector(".chosen")?.scrollIntoView({ block: "nearest" });
}

function stopSearch() {
  find.value = "";
  // With more classes than keys, the next answer is most likely typed too.
  if (current.size <= KEYS.length) find.blur();
  draw();
}

function pick(name) {
  if (choose(name) && find.value) stopSearch();
}

export function showClasses(known, named, prediction) {
  proposed = new Set(named.map(String));
  current = new Set([...known.map(String), ...proposed]);
  places.push(...[...current].filter((name) => !places.includes(name)));
  guess = prediction === null ? null : String(prediction);
  draw();
}

export function classOfKey(key) {
  const name = places[KEYS.indexOf(key)];
  return current.has(name) ? name : undefined;
}

// `chosen` is given a class, and returns whether it took it.
export function onChoice(chosen) {
  choose = chosen;
  find.oninput = () => {
    cursor = 0;
    draw();
  };
  find.onkeydown = (event) => {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (event.isComposing) return;
    if (event.key === "Escape") {
      stopSearch();
      find.blur();
    } else if (event.key === "Enter" && folded(find.value)) {
      pick(offered()[Math.min(cursor, offered().length - 1)]);
    } else if (step) {
      event.preventDefault();
      cursor = (cursor + step + offered().length) % offered().length;
      draw();
    }
  };
}
