// Downloading a sheet, and uploading its answers.

import { allowing, call, request } from "./api.js";
import { byId, count, make, write } from "./dom.js";

async function download() {
  const sheet = await (await request("export?limit=100", {})).blob();
  if (!(await sheet.text()).includes("\nq~")) return write("sheet-note", "No query is free to download.");
  const link = Object.assign(make("a"), { href: URL.createObjectURL(sheet), download: "queries.csv" });
  link.click();
  URL.revokeObjectURL(link.href);
  write("sheet-note", "Fill in the label column. For a day, nobody else is given these queries.");
}

async function upload(file, newClasses = []) {
  try {
    const { sent, corrected, blank } = await call(allowing("import", newClasses), file);
    const replaced = corrected ? ` Replacing another answer: ${count(corrected)}.` : "";
    write("sheet-note", `Labels saved: ${count(sent)}. Rows left blank: ${count(blank)}.${replaced}`);
  } catch (failure) {
    write("sheet-note", failure.message);
    const unknown = failure.content?.unknown_classes ?? [];
    if (unknown.length) {
      const again = make("button", "", `Add as new classes: ${unknown.join(", ")}`);
      again.onclick = () => upload(file, [...newClasses, ...unknown]).then(changed);
      byId("sheet-note").append(again);
    }
  }
}

let changed;

export function onSheetImported(callback) {
  changed = callback;
  byId("download").onclick = () => download().catch((failure) => write("sheet-note", failure.message));
  byId("upload").onclick = () => byId("file").click();
  byId("file").onchange = async ({ target }) => {
    if (target.files.length) await upload(target.files[0]).then(changed);
    target.value = "";
  };
}
