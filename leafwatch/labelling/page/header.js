// The pipeline's state.

import { call } from "./api.js";
import { byId, count, make, write } from "./dom.js";

const percent = (share) => `${(100 * share).toFixed(1)}%`;

function limitsOf(budget) {
  const limits = [];
  if (budget.share !== null) limits.push(`${+(100 * budget.share).toPrecision(6)}% of records`);
  if (budget.per_hour !== null) limits.push(`${count(budget.per_hour)} an hour`);
  if (budget.per_day !== null) limits.push(`${count(budget.per_day)} a day`);
  return limits.join(", ");
}

function show(status) {
  const { estimate, budget, incidents } = status;
  const known = estimate?.accuracy != null;
  document.title = `Label ${status.pipeline} · leafwatch`;
  write("pipeline", status.pipeline);
  write("accuracy", known ? percent(estimate.accuracy) : "–");
  write("interval", known ? `${percent(estimate.low)} to ${percent(estimate.high)}` : "needs audits");
  write("budget", budget ? limitsOf(budget) : "–");
  write("spent", budget ? `${count(budget.queries)} asked` : "");
  write("incident-count", incidents.length ? `${incidents.length} open` : "none");
  const notices = incidents.map((incident) => incident.summary);
  if (status.agents.trainer.copies === 0) {
    notices.push("No trainer is running. Answers are saved, and learned when one starts.");
  }
  return notices;
}

export async function followState() {
  let notices = [];
  let trouble;
  let pause = 5000;
  try {
    const { open, status, error } = await call("status");
    write("open", count(open));
    if (status) notices = show(status);
    else pause = 500;
    trouble = error;
  } catch (failure) {
    trouble = failure.message;
  }
  byId("notices").replaceChildren(
    ...(trouble ? [make("li", "bad", trouble)] : []),
    ...notices.map((text) => make("li", "", text)),
  );
  setTimeout(followState, pause);
}
