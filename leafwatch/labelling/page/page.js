// Answering, skipping and undoing.

import { allowing, call } from "./api.js";
import { classOfKey, onChoice, showClasses } from "./classes.js";
import { byId, count, make, write } from "./dom.js";
import { followState } from "./header.js";
import { showQuery } from "./record.js";
import { onSheetImported } from "./sheet.js";

const UNDO_STEPS = 100;
const LISTED_STEPS = 5;
const IDLE_MS = 2000;
// Well within the five minutes for which the server holds a query.
const RENEW_MS = 60_000;

const newLabeller = () => crypto.getRandomValues(new Uint32Array(4)).join("-");
sessionStorage.labeller ??= newLabeller();
const as = (more) => ({ labeller: sessionStorage.labeller, ...more });

let query = null;
let taken = { classes: [], proposed_classes: [] };
let busy = false;
let answers = 0;
// What can be undone, oldest first. A skip has no label.
const steps = [];

function show(next) {
  if (next && next.id !== query?.id) showQuery(next);
  query = next;
  document.querySelector("main").hidden = false;
  byId("query").hidden = !query;
  byId("empty").hidden = Boolean(query);
  byId("answer").classList.toggle("idle", !query);
  byId("skip").disabled = !query;
  showClasses(taken.classes, taken.proposed_classes, query?.prediction ?? null);
}

async function showNext() {
  try {
    taken = await call("take", as());
  } catch (failure) {
    write("empty-why", "Waiting for the server.");
    show(null);
    throw failure;
  }
  write("open", count(taken.open));
  const others = "The open queries were skipped here, or are with other people or in sheets.";
  write("empty-why", taken.open ? others : "New queries appear here as they are asked.");
  byId("unskip").hidden = !taken.open;
  show(taken.queries[0] ?? null);
}

function showSteps() {
  const line = ({ query, label }) =>
    make("li", "", make("bdi", label ? "saved" : "", label ?? "skipped"), make("bdi", "id", query.id));
  byId("recent").replaceChildren(...steps.slice(-LISTED_STEPS).reverse().map(line));
  byId("undo").disabled = !steps.length;
  write("tally", answers ? `${count(answers)} saved` : "");
}

// One action at a time, and none queued: a key must never answer a record that was not yet shown.
function act(action) {
  if (busy) return false;
  busy = true;
  document.body.ariaBusy = "true";
  action()
    .then(() => null, (failure) => failure.message)
    .then((problem) => {
      write("problem", problem ?? "");
      byId("problem").hidden = !problem;
      showSteps();
      busy = false;
      document.body.ariaBusy = "false";
    });
  return true;
}

function step(label) {
  if (!query) return false;
  return act(async () => {
    const { id } = query;
    if (label === undefined) await call("skip", as({ id }));
    else await call(allowing("labels", [label]), { id, label });
    answers += label !== undefined;
    if (steps.push({ query, label }) > UNDO_STEPS) steps.shift();
    await showNext();
  });
}

function undo() {
  if (!steps.length) return;
  act(async () => {
    const last = steps.at(-1);
    // Held first, so that nobody else is given it when it opens again.
    await call("hold", as({ id: last.query.id }));
    if (last.label !== undefined) await call("labels", { id: last.query.id, label: null });
    answers -= last.label !== undefined;
    steps.pop();
    await showNext();
    if (query?.id !== last.query.id) throw new Error("That query has gone to someone else, or has expired.");
  });
}

function onKey(event) {
  const key = event.key.toLowerCase();
  if (event.target.matches("input") || event.repeat || event.altKey) return;
  if (event.ctrlKey || event.metaKey) {
    if (key === "z" && !event.shiftKey) undo();
    return;
  }
  const name = classOfKey(key);
  if (name !== undefined) step(name);
  else if (key === "s") step();
  else if (key === "u") undo();
  else if (key === "/" || key === "n") byId("find").focus();
  else return;
  event.preventDefault();
}

document.onkeydown = onKey;
byId("skip").onclick = () => step();
byId("undo").onclick = undo;
byId("unskip").onclick = () => {
  sessionStorage.labeller = newLabeller();
  act(showNext);
};
onChoice(step);
onSheetImported(() => act(showNext));

// A tab that nobody looks at holds no query for long, and a record is never swapped unasked.
setInterval(() => query || document.hidden || act(showNext), IDLE_MS);
setInterval(() => {
  if (query && !document.hidden) call("hold", as({ id: query.id })).catch(() => {});
}, RENEW_MS);
// By the time that somebody returns, their query may have gone to another person.
document.onvisibilitychange = () => document.hidden || act(showNext);

followState();
act(showNext);
