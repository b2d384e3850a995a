// A query and its record.

import { byId, make, write } from "./dom.js";

const WHY = {
  audit: "It measures the model, so the guess is hidden.",
  uncertain: "The model is unsure of this one.",
  disputed: "The model's experts disagree.",
  novel: "It is unlike the labelled records.",
  "rare class": "It may be of a rare class.",
  representative: "It stands for many like it.",
};
// Past this many fields they are set in columns. Text past this length takes a whole row.
const MANY_FIELDS = 12;
const LONG_TEXT = 60;
const DEEPEST = 32;

const isNested = (value) => value !== null && typeof value === "object";

// The rows of one object, then a group for each object within it.
function* groups(object, path) {
  const rows = [];
  const nested = [];
  for (const [name, value] of Object.entries(object)) {
    const holdsObjects = Array.isArray(value) ? value.some(isNested) : isNested(value);
    const opens = holdsObjects && Object.keys(value).length && path.length < DEEPEST;
    (opens ? nested : rows).push([Array.isArray(object) ? `#${+name + 1}` : name, value]);
  }
  if (rows.length) yield { path, rows };
  for (const [name, value] of nested) yield* groups(value, [...path, name]);
}

function textOf(value) {
  if (Array.isArray(value)) return value.map(textOf).join(", ");
  return isNested(value) ? JSON.stringify(value) : String(value);
}

function row([name, value]) {
  const text = value === null ? "" : textOf(value);
  const shown = text ? make("dd", "", make("bdi", "", text)) : make("dd", "missing", "empty");
  return make("div", text.length > LONG_TEXT ? "long" : "", make("dt", "", name), shown);
}

function ago(time) {
  const minutes = Math.floor((Date.now() / 1000 - time) / 60);
  if (minutes < 1) return "just now";
  if (minutes < 120) return `${minutes} min ago`;
  return minutes < 2880 ? `${Math.floor(minutes / 60)} h ago` : `${Math.floor(minutes / 1440)} days ago`;
}

export function showQuery(query) {
  const all = [...groups(isNested(query.record) ? query.record : { record: query.record }, [])];
  const record = byId("record");
  record.className = all.flatMap((group) => group.rows).length > MANY_FIELDS ? "wide" : "";
  record.replaceChildren();
  for (const { path, rows } of all) {
    if (path.length) record.append(make("h3", "", path.join(" › ")));
    record.append(make("dl", "", ...rows.map(row)));
  }
  write("reason", query.reason);
  byId("reason").classList.toggle("audit", query.reason === "audit");
  write("why", Object.hasOwn(WHY, query.reason) ? WHY[query.reason] : "");
  byId("guess").replaceChildren(...(query.prediction === null ? [] : ["Its guess: ", make("b", "", query.prediction)]));
  write("query-id", query.id);
  write("age", ago(query.time));
  scrollTo(0, 0);
  // Two records may look alike, so show that this is another.
  if (!matchMedia("(prefers-reduced-motion)").matches) record.animate({ opacity: [0.3, 1] }, 140);
}
