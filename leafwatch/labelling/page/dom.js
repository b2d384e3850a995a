// Everything reaches the page through these, as text and never as markup.

export const byId = (id) => document.getElementById(id);

export function make(tag, className, ...children) {
  const element = document.createElement(tag);
  if (className) element.className = className;
  element.append(...children);
  return element;
}

export function write(id, text) {
  byId(id).textContent = text;
}

export const count = (number) => number.toLocaleString("en");
