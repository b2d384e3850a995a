// Calls to the server.

import { byId } from "./dom.js";

export class Failure extends Error {
  constructor(content) {
    super([content.error, ...(content.reasons ?? [])].join("\n"));
    this.content = content;
  }
}

// A whole number past 2^53, such as an account's, would be shown with other digits.
const exact = (_, value, context) =>
  Number.isInteger(value) && !Number.isSafeInteger(value) && context ? context.source : value;

let login = null;

function askForToken() {
  login ??= new Promise((resolve) => {
    byId("login").hidden = false;
    byId("wrong-token").hidden = !sessionStorage.token;
    byId("token").focus();
    byId("login").onsubmit = (event) => {
      event.preventDefault();
      sessionStorage.token = byId("token").value.trim();
      byId("token").value = "";
      byId("login").hidden = true;
      login = null;
      resolve();
    };
  });
  return login;
}

export async function request(path, body) {
  for (;;) {
    const token = sessionStorage.token;
    const response = await fetch(`api/${path}`, {
      method: body === undefined ? "GET" : "POST",
      headers: token ? { Authorization: `Bearer ${token}` } : {},
      body: body instanceof Blob ? body : JSON.stringify(body),
      signal: AbortSignal.timeout(120_000),
    }).catch(() => {
      throw new Failure({ error: "Cannot reach the server. Is `leafwatch label` running?" });
    });
    if (response.ok) return response;
    if (response.status !== 401) {
      const unexplained = { error: `The server answered with status ${response.status}.` };
      throw new Failure(await response.json().catch(() => unexplained));
    }
    if (token === sessionStorage.token) await askForToken();
  }
}

export const call = async (path, body) => JSON.parse(await (await request(path, body)).text(), exact);

export const allowing = (path, classes) =>
  `${path}?${new URLSearchParams(classes.map((name) => ["new_class", name]))}`;
