// Holds what was typed, in memory only, and shows what the server answers. No figure is computed here.

import { Sheet, element } from "./sheet.js";

const $ = (id) => document.getElementById(id);
const { forms, maxBytes, tooLarge } = JSON.parse($("settings").textContent);
const PAUSE_MS = 120;
const MOST_SUGGESTIONS = 200;

// Models that read the same table share one record, so a patient is entered once.
let records = new Map();
const uploads = new Map();
const fromFiles = new WeakSet();
let form, timer;
let asking = new AbortController();
const sheet = new Sheet($("sheet"), { onChange: askSoon, onRemove: removeVisit });

function record() {
  if (!records.has(form.table)) records.set(form.table, { patient: "", zero: "", visits: [newVisit([])] });
  return records.get(form.table);
}

function newVisit(others) {
  if (!form.dated) return form.time && !form.zero && !others.length ? { [form.time]: "0" } : {};
  const now = new Date();
  const today = new Date(now - now.getTimezoneOffset() * 60000).toISOString().slice(0, 10);
  return others.some((visit) => visit[form.time] === today) ? {} : { [form.time]: today };
}

function removeVisit(index) {
  const { visits } = record();
  visits.splice(index, 1);
  if (!visits.length) visits.push(newVisit([]));
  draw();
  $("add").focus();
}

function showForm(index) {
  form = forms[index];
  document.querySelectorAll(".tab").forEach((tab, i) => (tab.ariaCurrent = i === index ? "page" : null));
  document.querySelectorAll(".about").forEach((about, i) => (about.hidden = i !== index));
  $("target-label").hidden = !form.targets.length;
  $("target").replaceChildren(...form.targets.map((name) => new Option(name)));
  $("add").hidden = !form.time;
  $("add").textContent = form.dated ? "Add today’s visit" : "Add a visit";
  $("legend").textContent = form.legend;
  $("zero-label").hidden = !form.zero;
  $("zero-label").firstChild.textContent = form.zero?.label;
  $("zero").type = form.dated ? "date" : "text";
  $("paste-columns").textContent = [form.zero ?? [], form.fields].flat().map((field) => field.name).join(", ");
  tell("");
  draw();
}

function draw() {
  const { patient, zero, visits } = record();
  const upload = uploads.get(form.table);
  $("patient").value = patient;
  $("zero").value = zero;
  $("upload").hidden = !upload;
  $("upload-name").textContent = upload ? `${upload.file.name}: ${upload.patients.size.toLocaleString()} patients` : "";
  $("pick").value = upload?.patients.has(patient) ? patient : "";
  suggestPatients();
  $("answer").replaceChildren();
  sheet.draw(form, visits);
  $("scroller").scrollLeft = $("scroller").scrollWidth;
  ask();
}

async function post(url, body, options = {}) {
  let response;
  try {
    response = await fetch(url, { method: "POST", body, ...options });
  } catch {
    throw { detail: "The server cannot be reached, or the file has changed since it was opened." };
  }
  if (!response.ok) throw await response.json().catch(() => ({ detail: `The server answered ${response.status}.` }));
  return response;
}

function askSoon() {
  asking.abort();
  $("results").ariaBusy = "true";
  clearTimeout(timer);
  timer = setTimeout(ask, PAUSE_MS);
}

async function ask() {
  clearTimeout(timer);
  asking.abort();
  const { signal } = (asking = new AbortController());
  const { zero, visits } = record();
  const findings = form.fields.filter((field) => field.name !== form.time);
  // A date with nothing under it is not yet a visit, unless a file says so.
  const counts = (visit) => form.answersBlank || fromFiles.has(visit) || findings.some((field) => visit[field.name]);
  const sent = [...visits.keys()].filter((i) => counts(visits[i]));
  if (!sent.length) {
    sheet.remark([]);
    return show("", "Enter the findings of a visit, or open a file. The answer follows as you type.", "empty");
  }
  const rows = sent.map((i) => ({
    ...Object.fromEntries(form.fields.map((field) => [field.name, visits[i][field.name] || null])),
    ...(form.zero && { [form.zero.name]: zero || null }),
  }));
  const beside = ({ row, column, detail }) => ({ visit: sent[row], column, text: detail });
  $("results").ariaBusy = "true";
  try {
    const options = { signal, headers: { "Content-Type": "application/json" } };
    const answer = await (await post(`/page/${form.slug}`, JSON.stringify({ visits: rows }), options)).json();
    if (signal.aborted) return;
    sheet.remark(answer.doubts.map(beside), "doubt");
    show(answer.html, "", "");
  } catch (error) {
    if (signal.aborted) return;
    const placed = sheet.remark([beside(error)], "fault");
    show("", placed ? "Correct the marked field to see the answer." : String(error.detail ?? error), "problem");
  }
}

function show(html, status, kind) {
  $("answer").innerHTML = html; // rendered and escaped by the server
  Object.assign($("status"), { textContent: status, className: kind });
  const summary = $("answer").querySelector(".headline")?.textContent ?? (kind === "problem" ? status : "");
  if ($("summary").textContent !== summary) $("summary").textContent = summary;
  $("print").disabled = !html;
  $("results").ariaBusy = "false";
}

function tell(text, kind = "") {
  Object.assign($("upload-message"), { textContent: text, className: kind });
}

const suffixOf = (file) => encodeURIComponent(file.name.match(/(\.\w+)?(\.gz)?$/i)[0]);

async function openFile(file) {
  const opener = form;
  if (file.size > maxBytes) return tell(tooLarge, "problem");
  tell("Reading…");
  try {
    const read = await (await post(`/page/${form.slug}/patients?suffix=${suffixOf(file)}`, file)).json();
    if (form !== opener) return;
    const patients = new Map(read.patients);
    if (patients.size > 1) uploads.set(form.table, { file, patients, columns: read.columns });
    else uploads.delete(form.table);
    tell(read.warnings.join(" "), "caution");
    if (patients.size === 1) return load(read.patients[0][0], read.patients[0][1], read.columns);
    records.delete(form.table);
    draw();
    $("pick").focus();
  } catch (error) {
    tell(String(error.detail ?? error), "problem");
  }
}

function load(patient, rows, columns) {
  const visits = rows.map((cells) => Object.fromEntries(columns.map((name, i) => [name, cells[i] ?? ""])));
  visits.forEach((visit) => fromFiles.add(visit));
  const zero = visits.find((visit) => visit[form.zero?.name])?.[form.zero.name] ?? "";
  records.set(form.table, { patient, zero, visits });
  draw();
}

function suggestPatients() {
  const typed = $("pick").value.trim().toLowerCase();
  const matches = [...(uploads.get(form.table)?.patients.keys() ?? [])].filter((id) => id.toLowerCase().includes(typed));
  $("patients").replaceChildren(...matches.slice(0, MOST_SUGGESTIONS).map((id) => new Option(id)));
}

$("pick").oninput = () => {
  const { patients, columns } = uploads.get(form.table);
  const id = $("pick").value.trim();
  tell("");
  if (patients.has(id)) return load(id, patients.get(id), columns);
  suggestPatients();
  if (!$("patients").options.length) tell(`The file has no patient “${id}”.`, "problem");
};
// An ID typed in passing may have loaded someone else, so the box returns to whoever is shown.
$("pick").onblur = () => {
  $("pick").value = uploads.get(form.table)?.patients.has(record().patient) ? record().patient : "";
};

$("download").onclick = async () => {
  const { file } = uploads.get(form.table);
  const download = `${form.slug}.${$("format").value}`;
  tell("Working…");
  try {
    const target = form.targets.length ? `&target=${encodeURIComponent($("target").value)}` : "";
    const query = `suffix=${suffixOf(file)}&format=${$("format").value}${target}`;
    const response = await post(`/api/${form.slug}/file?${query}`, file);
    const link = element("a", { download, href: URL.createObjectURL(await response.blob()) });
    link.click();
    URL.revokeObjectURL(link.href);
    tell(`Saved ${download}, from the file as it was opened.`);
  } catch (error) {
    tell(String(error.detail ?? error), "problem");
  }
};

$("add").onclick = () => {
  const { visits } = record();
  visits.push(newVisit(visits));
  draw();
  sheet.focus(visits.length - 1);
};
$("clear").onclick = () => {
  records = new Map();
  tell("");
  draw();
  $("patient").focus();
};
$("patient").oninput = () => (record().patient = $("patient").value);
$("zero").oninput = () => {
  record().zero = $("zero").value.trim();
  askSoon();
};
$("open").onclick = () => $("file").click();
$("file").onchange = () => {
  const [file] = $("file").files;
  if (file) openFile(file);
  $("file").value = "";
};
$("paste").onclick = () => {
  $("paste-dialog").returnValue = "";
  $("paste-dialog").showModal();
};
$("paste-dialog").onclose = async () => {
  if ($("paste-dialog").returnValue) await openFile(new File([$("pasted").value], "pasted.txt"));
  if ($("upload-message").className !== "problem") $("pasted").value = "";
};
$("print").onclick = () => window.print();
window.onbeforeprint = () => {
  const when = new Date().toLocaleString(undefined, { dateStyle: "long", timeStyle: "short" });
  $("printed").textContent = `Patient: ${record().patient || "_".repeat(24)} · printed ${when}`;
};
document.querySelectorAll(".tab").forEach((tab, index) => (tab.onclick = () => showForm(index)));
showForm(0);
