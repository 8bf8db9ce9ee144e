// Number formats, DOM construction and the chart. Text enters the page only as text nodes.

const getElement = (id) => document.getElementById(id);
const model = JSON.parse(getElement("model").textContent);
const COLOURS = ["#c25400", "#1b7fc4", "#8a8f98", "#009e73", "#cc79a7", "#8a6fd1", "#999933", "#56b4e9"];
const CURVE_POINT_COUNT = 300;
const CHART_HEIGHT = 270;
const CHART_MARGIN = { left: 44, right: 16, top: 12, bottom: 44 };
// A lower limit on the y axis's maximum keeps a small risk looking small.
const MIN_AXIS_RISK = 0.2;

const getCauseColour = (cause) => COLOURS[cause % COLOURS.length];
const formatNumber = (number) => String(Number(number.toPrecision(6)));

// Round up to three significant digits, so that the number shown is itself a valid input.
function roundUp(number) {
  const resolution = 10 ** (Math.floor(Math.log10(number)) - 2);
  return Number((Math.ceil(number / resolution - 1e-9) * resolution).toPrecision(6));
}

function formatDuration(time, unit = model.unit || "time units") {
  return `${formatNumber(time)} ${time === 1 ? unit.replace(/s$/, "") : unit}`;
}

// Return the whole number of years that a time in days equals, with or without leap days; otherwise 0.
function countWholeYears(time) {
  const isMultipleOf = (days) => Math.abs(time - days * Math.round(time / days)) < 1;
  return model.unit === "days" && [365, 365.25].some(isMultipleOf) ? Math.round(time / 365) : 0;
}

function formatHorizon(time) {
  const years = countWholeYears(time);
  return years ? formatDuration(years, "years") : formatDuration(time);
}

function formatPercent(probability) {
  if (probability < 0.001) return "<0.1%";
  if (probability > 0.99) return ">99%";
  return `${(100 * probability).toFixed(probability < 0.0995 ? 1 : 0)}%`;
}

function formatHazardRatio(logRatio) {
  if (logRatio > Math.log(100)) return "×>100";
  if (logRatio < -Math.log(100)) return "×<0.01";
  return `×${Math.exp(logRatio).toFixed(2)}`;
}

function populateElement(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

function createHtml(tag, attributes, ...children) {
  return populateElement(document.createElement(tag), attributes, children);
}

function createSvg(tag, attributes, ...children) {
  return populateElement(document.createElementNS(getElement("chart").namespaceURI, tag), attributes, children);
}

function createTableRow(cellTag, cells) {
  return createHtml("tr", {}, ...cells.map((cell) => createHtml(cellTag, {}, cell)));
}

// Return round values from 0 that cover maximum in at most maxIntervalCount intervals.
function computeTicks(maximum, maxIntervalCount) {
  const magnitude = 10 ** Math.floor(Math.log10(maximum / maxIntervalCount));
  const step = magnitude * [1, 2, 5, 10].find((factor) => factor * magnitude * maxIntervalCount >= maximum);
  return Array.from({ length: Math.ceil(maximum / step - 1e-9) + 1 }, (_, index) => index * step);
}

// Draw the stacked incidences from 0 to maxTime. predict and the horizons count from conditioningTime.
function drawChart(predict, maxTime, results, conditioningTime) {
  const chart = getElement("chart");
  const width = chart.clientWidth;
  const { left, right, top, bottom } = CHART_MARGIN;
  const times = Array.from({ length: CURVE_POINT_COUNT + 1 }, (_, index) => maxTime * index / CURVE_POINT_COUNT);
  const incidences = times.map((time) => predict(time).incidence);
  const riskTicks = computeTicks(clip(sum(incidences.at(-1)), MIN_AXIS_RISK, 1), 5);
  const isInYears = model.horizons.every(countWholeYears);
  const timeScale = isInYears ? 365 : 1;
  const unit = isInYears ? "years" : model.unit;

  const scaleX = (time) => left + (width - left - right) * time / maxTime;
  const scaleY = (risk) => CHART_HEIGHT - bottom - (CHART_HEIGHT - bottom - top) * risk / riskTicks.at(-1);
  const createText = (x, y, anchor, text) => createSvg("text", { x, y, "text-anchor": anchor }, text);
  const getStackedPoints = (causeCount) => times.map((time, index) => {
    const stackedIncidence = sum(incidences[index].slice(0, causeCount));
    return `${scaleX(time).toFixed(1)},${scaleY(stackedIncidence).toFixed(1)}`;
  });

  const riskAxis = riskTicks.flatMap((risk) => [
    createSvg("path", { class: "grid", d: `M${left},${scaleY(risk)}H${width - right}` }),
    createText(left - 6, scaleY(risk) + 4, "end", `${formatNumber(100 * risk)}%`),
  ]);
  const timeAxis = computeTicks(maxTime / timeScale, width < 420 ? 6 : 11)
    .filter((time) => time * timeScale <= maxTime)
    .map((time) => createText(scaleX(time * timeScale), scaleY(0) + 18, "middle", formatNumber(time)));
  let timeTitle = conditioningTime ? "Time from now" : "Time";
  if (unit) timeTitle += ` (${unit})`;
  const areas = model.causes.flatMap((_, cause) => {
    const upperEdge = getStackedPoints(cause + 1);
    const outline = [...upperEdge, ...getStackedPoints(cause).reverse()];
    return [
      createSvg("polygon", { points: outline.join(" "), fill: getCauseColour(cause) }),
      createSvg("polyline", { points: upperEdge.join(" "), stroke: getCauseColour(cause) }),
    ];
  });
  const horizonMarkers = results.filter((result) => !result.unavailableReason).flatMap(({ horizon, incidence }) => [
    createSvg("path", { class: "horizon", d: `M${scaleX(horizon)},${scaleY(0)}V${scaleY(sum(incidence))}` }),
    createSvg("circle", { cx: scaleX(horizon), cy: scaleY(incidence[0]), r: 4.5, fill: getCauseColour(0) }),
  ]);

  chart.setAttribute("viewBox", `0 0 ${width} ${CHART_HEIGHT}`);
  chart.replaceChildren(
    ...riskAxis,
    ...timeAxis,
    createText(scaleX(maxTime / 2), CHART_HEIGHT - 6, "middle", timeTitle),
    ...areas.reverse(),
    ...horizonMarkers,
  );
}
