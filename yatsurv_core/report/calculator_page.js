// Read the form and render the prediction.

const MAX_LISTED_PROTOTYPES = 5;
// For a model file that records no earliest entry: an entry this far before the first event, as a fraction of the
// span of event times, is outside the training range.
const EARLY_ENTRY_FRACTION = 0.05;

// Return { value }, where value is null if missing, or { error }. Many phones offer only a decimal comma.
function parseNumber(input, missingCodes = []) {
  const text = input.trim().toLowerCase().replace("−", "-");
  if (!text) return { value: null };
  const normalised = text.replace(",", ".");
  const value = /^[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?$/.test(normalised) ? Number(normalised) : NaN;
  const matchesCode = (code) =>
    code.trim().toLowerCase() === text || Math.abs(value - Number(code || NaN)) <= 1e-7 * Math.abs(value);
  if (missingCodes.some(matchesCode)) return { value: null, isMissingCode: true };
  // The comma in 1,200 could be a thousands separator or a decimal separator.
  if (/^[+-]?[1-9]\d{0,2},\d{3}$/.test(text)) return { error: `Type ${text.replace(",", "")} or ${normalised}.` };
  return Number.isFinite(value) ? { value } : { error: "Type a number, or leave this empty." };
}

function annotateInput(input, { error, warning, hint }) {
  let state = "";
  if (error) state = "error";
  else if (warning) state = "warning";
  input.setAttribute("aria-invalid", Boolean(error));
  input.parentNode.dataset.state = state;
  getElement(`${input.id}-note`).textContent = error || warning || hint || "";
}

// Return a warning if a numeric field's value did not occur in training; otherwise "".
function getRangeWarning(field, value) {
  if (field.levels) return "";
  if (value < field.low || value > field.high) {
    const range = `${formatNumber(field.low)} to ${formatNumber(field.high)}`;
    if (!field.capped) return `Outside the training range of ${range}.`;
    return `Outside the training range of ${range}, so taken as ${formatNumber(clip(value, field.low, field.high))}.`;
  }
  if (field.values?.length && !field.values.includes(value)) {
    return `Not among the training values ${field.values.map(formatNumber).join(", ")}.`;
  }
  return "";
}

function readField(field, index) {
  const input = getElement(`field-${index}`);
  const parsed = parseNumber(input.value, field.codes);
  const formatValue = (value) => field.levels ? field.levels[value] : formatNumber(value);
  if (parsed.value === null) {
    parsed.hint = `${parsed.isMissingCode ? "A missing-value code" : "Missing"}: taken as ${formatValue(field.fill)}`;
    parsed.text = `missing, taken as ${formatValue(field.fill)}`;
  } else if (!parsed.error) {
    parsed.text = formatValue(parsed.value);
    parsed.warning = getRangeWarning(field, parsed.value);
  }
  annotateInput(input, parsed);
  return { ...parsed, label: field.label };
}

function readTime(id) {
  const parsed = parseNumber(getElement(id).value);
  if (parsed.value < 0) parsed.error = "A time cannot be negative.";
  annotateInput(getElement(id), parsed);
  return parsed;
}

function readForm() {
  return {
    fields: model.fields.map(readField),
    conditioningTime: readTime("conditioning-time"),
    extraHorizon: readTime("extra-horizon"),
    stratum: getElement("stratum")?.value ?? "0",
  };
}

// Return what the reader must do before there is a prediction, or "" if the form is valid.
function getFormPrompt({ fields, conditioningTime, extraHorizon, stratum }) {
  if ([...fields, conditioningTime, extraHorizon].some((parsed) => parsed.error)) {
    return "Correct the entry marked in red.";
  }
  if (fields.length && fields.every((field) => field.value === null)) return "Enter a patient to see their risk.";
  if (stratum === "") return `Choose ${getElement("stratum").labels[0].textContent}: it cannot be unknown.`;
  if (model.lateEntry && conditioningTime.value === null) {
    return "Enter the time already survived: this model needs it.";
  }
  return "";
}

// Return the range of times in which the model predicts for a stratum.
function getSupportedTimes(stratum) {
  const baselines = model.causes.map((cause) => cause.baselines[stratum]);
  const { start: minEntry, end } = baselines[0];
  const firstEvent = model.lateEntry ? Math.min(...baselines.map((baseline) => baseline.times[0] ?? end)) : 0;
  return { minEntry, firstEvent, end };
}

// Return the reason that there is no prediction from origin to origin + horizon, or "" if there is one.
function getUnavailableReason({ minEntry, firstEvent, end }, origin, horizon, survival) {
  if (origin < minEntry) return `The model supports entry from ${formatDuration(roundUp(minEntry))}`;
  if (origin + horizon > end) return `The model's follow-up ends at ${formatDuration(end)}`;
  if (origin + horizon < firstEvent) return "Before any training event";
  if (Number.isNaN(survival)) return "A value is too extreme";
  return "";
}

function getEarlyEntryWarning({ minEntry, firstEvent, end }, origin) {
  if (origin < minEntry) {
    return `Too few training patients were at risk before ${formatDuration(roundUp(minEntry))}, so there is no estimate.`;
  }
  if (!minEntry && firstEvent - origin > EARLY_ENTRY_FRACTION * (end - firstEvent)) {
    return `The first training event was at ${formatDuration(firstEvent)}. The risks may be far too low.`;
  }
  return "";
}

function updatePage() {
  const form = readForm();
  const formPrompt = getFormPrompt(form);
  getElement("prompt").textContent = formPrompt;
  getElement("summary-bar").textContent = formPrompt;
  getElement("prediction").hidden = Boolean(formPrompt);
  if (!formPrompt) renderPrediction(form);
}

function renderPrediction({ fields, conditioningTime, extraHorizon, stratum }) {
  const row = fields.flatMap((field, index) => encodeValue(model.fields[index], field.value));
  const origin = conditioningTime.value ?? 0;
  const supportedTimes = getSupportedTimes(stratum);
  const { minEntry, end } = supportedTimes;
  const predict = makeForecast(model, row, stratum, conditioningTime.value);
  const horizons = [...new Set([...model.horizons, extraHorizon.value].filter(Boolean))];
  horizons.sort((left, right) => left - right);
  const results = horizons.map((horizon) => {
    const prediction = predict(origin + horizon);
    const unavailableReason = getUnavailableReason(supportedTimes, origin, horizon, prediction.survival);
    return { ...prediction, horizon, unavailableReason };
  });
  renderWarnings(fields, getEarlyEntryWarning(supportedTimes, origin));
  renderRisks(results, origin);
  renderSummaryBar(results, fields.some((field) => field.warning));
  if (getElement("causes")) renderCauseTable(results);

  const maxTime = Math.min(1.08 * horizons.at(-1), end - origin);
  // If every horizon is past the follow-up, the curve up to its end is still valid.
  const isCurveUnavailable = results.some((result) => origin + result.horizon <= end)
    && results.every((result) => result.unavailableReason);
  getElement("curve").hidden = origin < minEntry || isCurveUnavailable || maxTime <= 0;
  if (!getElement("curve").hidden) {
    drawChart((time) => predict(Math.min(origin + time, end)), maxTime, results, origin);
  }
  if (getElement("prototypes")) renderPrototypes(model.causes[getElement("cause")?.value ?? 0], row, fields);
}

function createWarning(heading, details) {
  return createHtml("p", { class: "warning" }, createHtml("strong", {}, heading), ` ${details}`);
}

function renderWarnings(fields, earlyEntryWarning) {
  const warnings = fields.filter((field) => field.warning).map(({ label, text, warning }) =>
    createWarning(`${label}: ${text}.`, `${warning} Check the value and its unit. The risks may be unreliable.`));
  if (earlyEntryWarning) {
    warnings.push(createWarning("The time already survived is early for this model.", earlyEntryWarning));
  }
  const missingLabels = fields.filter((field) => field.value === null).map((field) => field.label);
  if (missingLabels.length) {
    warnings.push(createWarning(
      `${missingLabels.length} of ${fields.length} values missing.`,
      `The training median or most common level is used for ${missingLabels.join("; ")}. `
        + "The real values could change the risks.",
    ));
  }
  getElement("warnings").replaceChildren(...warnings);
}

function createProbability(probability, { unavailableReason }) {
  return createHtml("data", { value: probability }, unavailableReason ? "–" : formatPercent(probability));
}

function createRiskCard(result) {
  const survivalText = model.causes.length > 1 ? " have no event of any kind" : " have no event";
  const details = result.unavailableReason
    ? [result.unavailableReason]
    : [createProbability(result.survival, result), survivalText];
  return createHtml(
    "div",
    { class: "risk" },
    createHtml("span", {}, `Within ${formatHorizon(result.horizon)}`),
    createHtml("strong", {}, createProbability(result.incidence[0], result)),
    createHtml("small", {}, ...details),
  );
}

function renderRisks(results, origin) {
  getElement("origin-note").textContent = origin
    ? `Counted from ${formatDuration(origin)}, for a patient who has had no event by then.`
    : "";
  getElement("risks").replaceChildren(...results.map(createRiskCard));
}

function renderSummaryBar(results, hasRangeWarning) {
  const lastResult = results.findLast((result) => !result.unavailableReason);
  let text = results[0].unavailableReason;
  if (lastResult) {
    text = `Risk within ${formatHorizon(lastResult.horizon).toLowerCase()}: ${formatPercent(lastResult.incidence[0])}`;
    if (hasRangeWarning) text += ", outside the training range";
  }
  getElement("summary-bar").textContent = text;
}

function renderCauseTable(results) {
  const causeRows = model.causes.map(({ name }, cause) => {
    const swatch = createHtml("i", { class: "swatch", style: `background:${getCauseColour(cause)}` });
    const incidences = results.map((result) => createProbability(result.incidence[cause], result));
    return createTableRow("td", [createHtml("span", {}, swatch, name), ...incidences]);
  });
  getElement("causes").replaceChildren(
    createTableRow("th", ["First event", ...results.map((result) => formatHorizon(result.horizon))]),
    ...causeRows,
    createTableRow("td", ["None", ...results.map((result) => createProbability(result.survival, result))]),
  );
}

// Return each prototype with its term relative to the training mean, in order of decreasing magnitude.
function computeCentredTerms(cause, row) {
  const terms = computeActivations(cause, row).map((activation, index) => {
    const prototype = cause.prototypes[index];
    const logRatio = prototype.weight * (activation - prototype.mean);
    return { prototype, logRatio, isAboveMean: activation > prototype.mean };
  });
  return terms.sort((left, right) => Math.abs(right.logRatio) - Math.abs(left.logRatio));
}

// Return a row with a name, a bar and a hazard ratio. A bar of maxMagnitude fills half of its cell.
function createTermRow(tag, name, logRatio, maxMagnitude) {
  const width = 50 * Math.abs(logRatio) / maxMagnitude;
  const bar = createHtml("i", { class: logRatio > 0 ? "raises" : "lowers", style: `width:${width}%` });
  return createHtml(
    tag,
    { class: "term" },
    createHtml("span", {}, name),
    createHtml("span", { class: "bar" }, bar),
    createHtml("data", { value: logRatio }, formatHazardRatio(logRatio)),
  );
}

function createPrototypeDetails({ prototype, logRatio, isAboveMean }, fields, maxMagnitude) {
  const name = createHtml("strong", {}, `${isAboveMean ? "Like" : "Unlike"} prototype ${prototype.id}`);
  const summary = createTermRow("summary", name, logRatio, maxMagnitude);
  const subject = prototype.added ? "The prototype, added by an edit," : "The prototype";
  summary.append(createHtml("small", {}, `${subject} has ${prototype.sketch}`));
  const table = createHtml(
    "table",
    {},
    createTableRow("th", ["Variable", `Prototype ${prototype.id}`, "This patient"]),
    ...fields.map(({ label, text }, index) => createTableRow("td", [label, prototype.profile[index], text])),
  );
  return createHtml("details", { id: `prototype-${prototype.id}` }, summary, table);
}

function renderPrototypes(cause, row, fields) {
  const terms = computeCentredTerms(cause, row);
  const logRatios = terms.map((term) => term.logRatio);
  const pooledLogRatios = logRatios.slice(MAX_LISTED_PROTOTYPES);
  const barValues = [...logRatios.slice(0, MAX_LISTED_PROTOTYPES), sum(pooledLogRatios), sum(logRatios)];
  const maxMagnitude = Math.max(Math.log(2), ...barValues.map(Math.abs));
  const rows = terms.slice(0, MAX_LISTED_PROTOTYPES).map((term) => createPrototypeDetails(term, fields, maxMagnitude));
  if (pooledLogRatios.length) {
    rows.push(createTermRow("div", `${pooledLogRatios.length} more, together`, sum(pooledLogRatios), maxMagnitude));
  }
  rows.push(createTermRow("div", createHtml("strong", {}, "All together"), sum(logRatios), maxMagnitude));

  const container = getElement("prototypes");
  const expandedIds = [...container.querySelectorAll("[open]")].map((element) => element.id);
  container.replaceChildren(...rows);
  for (const id of expandedIds) getElement(id)?.setAttribute("open", "");
}

function fillTypicalValues() {
  for (const [index, field] of model.fields.entries()) getElement(`field-${index}`).value = formatNumber(field.fill);
  updatePage();
}

function clearForm() {
  getElement("patient").reset();
  updatePage();
}

getElement("typical").onclick = fillTypicalValues;
getElement("clear").onclick = clearForm;
getElement("print").onclick = () => print();
getElement("patient").onsubmit = (event) => event.preventDefault();
addEventListener("input", updatePage);
addEventListener("resize", updatePage);
updatePage();
