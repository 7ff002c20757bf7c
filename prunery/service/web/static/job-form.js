// The new-job form: shows the controls that apply, uploads files, and checks or starts the job.

import { Refusal, hideWhenBack, request, startJob, upload } from "./api.js";

const form = document.getElementById("job");
const byId = (id) => document.getElementById(id);
const controls = () => [...form.querySelectorAll("[data-kind]:enabled")];
const uploads = new Map(); // by the control that each will fill
const wanted = new Map(); // the latest file for each, as an earlier one may arrive after it
const SIGN_IN = { href: "/sign-in", target: "_blank", textContent: "Sign in, in a new tab" };
let running = null; // "check" or "start"

function parsed(text) {
  try {
    return JSON.parse(text);
  } catch {
    return text;
  }
}

const listOf = (item) => (text) =>
  text.startsWith("[")
    ? parsed(text)
    : text
        .split(",")
        .map((part) => part.trim())
        .filter(Boolean)
        .map(item);
const READERS = {
  choice: parsed,
  value: parsed,
  number: (text) => parsed(text.replace(/^(\d*),(\d\d?)$/, "$1.$2").replace(/^\./, "0.")),
  percent: (text) => READERS.number(text.replace(/\s*%$/, "")),
  values: listOf(parsed),
  string: String,
  strings: listOf(String),
  upload: String,
};

/** The job, holding only the keys that differ from their defaults. */
function readJob() {
  const job = { model: {}, dataset: {} };
  for (const control of controls()) {
    // A space or a tab is a separator too.
    const text = control.value.trim() || (control.name === "dataset.separator" && control.value);
    if (!text || text === control.dataset.default) continue;
    const path = control.name.split(".");
    const section = path.slice(0, -1).reduce((parent, name) => (parent[name] ??= {}), job);
    section[path.at(-1)] = READERS[control.dataset.kind](text);
  }
  return job;
}

function showWhatApplies() {
  for (const group of form.querySelectorAll("[data-when]")) {
    const chosen = (name) =>
      form.querySelector(`select[name="${name}"]:enabled, [name="${name}"]:checked`)?.value;
    const conditions = Object.entries(JSON.parse(group.dataset.when));
    group.hidden = group.disabled = !conditions.every(([name, values]) => values.includes(chosen(name)));
  }
  const { task, "search.mode": goal, "budget.maximal_relative_accuracy_degradation": drop } = form.elements;
  for (const option of form.querySelectorAll("[data-tasks]")) {
    option.hidden = option.disabled = !option.dataset.tasks.split(" ").includes(task.value);
    if (option.hidden && option.selected) option.parentElement.value = "null";
  }
  drop.placeholder = goal.value === form.dataset.aimedSearch ? "No budget" : form.dataset.usualBudget;
}

function setError(control, message) {
  Object.assign(byId(`${control.id}-error`), { textContent: message, hidden: !message });
  control.ariaInvalid = message ? "true" : null;
}

/** The control for a dotted key or, failing that, for the nearest section around it. */
function controlFor(key) {
  if (!key) return undefined;
  const inside = ({ name }) => name === key || name.startsWith(`${key}.`);
  return controls().find(inside) ?? controlFor(key.split(".").slice(0, -1).join("."));
}

function showRefusal({ message, errors = [], signedOut }) {
  const unplaced = errors.length ? [] : [message];
  for (const { field, message } of errors) {
    const control = controlFor(field);
    if (!control) unplaced.push(field ? `${field}: ${message}` : message);
    else setError(control, field.startsWith(`${control.name}.`) ? `${field}: ${message}` : message);
  }
  Object.assign(byId("refusal"), { textContent: unplaced.join("\n"), hidden: !unplaced.length });
  hideWhenBack(byId("refusal"));
  if (signedOut)
    byId("refusal").append(" ", Object.assign(document.createElement("a"), SIGN_IN));
  for (const fold of form.querySelectorAll("details:has([aria-invalid])")) fold.open = true;
  form.querySelector("[aria-invalid]")?.focus();
}

async function check(job) {
  const answer = await (await request("POST", "/v1/jobs/check", job)).json();
  const shown = await (await request("POST", "/jobs/new/preflight", answer)).text();
  if (JSON.stringify(job) !== JSON.stringify(readJob())) return;
  byId("preflight").innerHTML = shown;
  byId("preflight").scrollIntoView({ block: "nearest" });
}

async function submit(action) {
  byId("working").textContent = "Uploading…";
  const sent = await Promise.all(controls().map(uploaded));
  if (sent.includes(false))
    throw new Refusal({ detail: "A file was not uploaded. See the message beside it." });
  for (const control of form.querySelectorAll("[aria-invalid]")) setError(control, "");
  const missing = controls().filter((control) => control.required && !control.value.trim());
  if (missing.length)
    throw new Refusal({ errors: missing.map(({ name }) => ({ field: name, message: "This is needed." })) });
  byId("working").textContent = action === "check" ? "Loading the model and the data…" : "Starting…";
  await (action === "check" ? check : startJob)(readJob());
}

/** Whether the control's file, if it has one, has arrived. One that failed is sent again. */
async function uploaded(control) {
  if ((await uploads.get(control)) === false)
    uploads.set(control, send(form.querySelector(`[data-fills="${control.id}"]`)));
  return uploads.get(control);
}

const chosenData = () => controls().find(({ name }) => /^dataset(\.train)?\.id$/.test(name))?.value;

async function suggestColumns() {
  byId("columns").replaceChildren();
  const dataset = chosenData();
  if (!dataset) return;
  const answer = await fetch(`/jobs/new/columns?${new URLSearchParams({ dataset })}`).catch(() => null);
  const names = answer?.ok ? await answer.json() : [];
  if (dataset === chosenData()) byId("columns").replaceChildren(...names.map((name) => new Option(name)));
}

/** Upload the chosen file and select it. Resolves to whether that worked. */
async function send({ files: [file], dataset: { route, fills }, nextElementSibling: progress }) {
  const select = byId(fills);
  setError(select, "");
  progress.hidden = false;
  wanted.set(select, file);
  const isWanted = () => wanted.get(select) === file;
  try {
    const { id, name } = await upload(route, file, (fraction) => isWanted() && (progress.value = fraction));
    select.add(new Option(name, id, false, isWanted()), 1);
    if (select.name.startsWith("dataset.")) suggestColumns();
    return true;
  } catch (error) {
    if (isWanted()) setError(select, error.message);
    return false;
  } finally {
    progress.hidden = isWanted() || !wanted.has(select);
  }
}

form.addEventListener("change", ({ target }) => {
  showWhatApplies();
  byId("preflight").replaceChildren();
  if (target.files?.length) uploads.set(byId(target.dataset.fills), send(target));
  else if (target.files || target.dataset.kind === "upload") {
    const select = target.files ? byId(target.dataset.fills) : target;
    uploads.delete(select);
    wanted.delete(select);
    setError(select, "");
    if (target.name.startsWith("dataset.")) suggestColumns();
  }
});
form.addEventListener("input", () => byId("preflight").replaceChildren());

form.addEventListener("submit", async (event) => {
  event.preventDefault();
  const action = event.submitter.value;
  if (running === "start" || running === action) return;
  running = action;
  form.ariaBusy = "true";
  byId("refusal").hidden = true;
  remember();
  try {
    await submit(action);
    if (action === "start") return; // The next page is on its way, and a second click must wait.
  } catch (error) {
    if (running === action) showRefusal(error);
  }
  if (running === action) rest();
});

function rest() {
  running = form.ariaBusy = null;
  byId("working").textContent = "";
}

/** Browsers restore only some controls on Back, and a blank budget would silently mean 1%. */
function remember() {
  const kept = [...form.querySelectorAll("[data-kind]")].map(({ id, value }) => [id, value]);
  const ticked = [...form.querySelectorAll(":checked[type=radio]")].map(({ name, value }) => [name, value]);
  history.replaceState({ kept, ticked }, "");
}

showWhatApplies();
addEventListener("pageshow", () => {
  for (const [id, value] of history.state?.kept ?? []) byId(id).value = value;
  for (const [name, value] of history.state?.ticked ?? []) form.elements[name].value = value;
  rest();
  showWhatApplies();
  suggestColumns();
});
addEventListener("pagehide", remember);
