"use strict";
// The model's predictions. Each function mirrors the Python that its comment names, and a browser test compares them.

// Larger log-risks would overflow Math.exp once multiplied by the baseline hazard.
const MAX_LOG_RISK = 300;

const sum = (values) => values.reduce((total, value) => total + value, 0);
const dot = (left, right) => sum(left.map((value, index) => value * right[index]));
const clip = (value, low, high) => Math.min(Math.max(value, low), high);

// Return how many of sortedValues are at most value.
function bisectRight(sortedValues, value) {
  let low = 0;
  let high = sortedValues.length;
  while (low < high) {
    const middle = (low + high) >> 1;
    if (sortedValues[middle] <= value) low = middle + 1;
    else high = middle;
  }
  return low;
}

// Return a variable's encoded columns, as Variable.encode does. value is a number, a level index, or null if missing.
function encodeValue(field, value) {
  const imputed = value ?? field.fill;
  if (field.levels) return field.columns[imputed];
  const clipped = field.capped ? clip(imputed, field.low, field.high) : imputed;
  const zScore = (clipped - field.mean) / field.sd;
  const power = zScore < 0 ? 2 - field.power : field.power;
  const logMagnitude = Math.log1p(Math.abs(zScore));
  const magnitude = power === 0 ? logMagnitude : Math.expm1(power * logMagnitude) / power;
  return [(Math.sign(zScore) * magnitude - field.centre) / field.scale];
}

// Return the Yat kernel of row with each prototype, (x . w + bias)^2 / (|x - w|^2 + epsilon), as PrototypeSet does.
function computeActivations({ relevance, prototypes }, row) {
  const scaledRow = row.map((value, index) => value * relevance[index]);
  return prototypes.map(({ centre, bias, epsilon }) => {
    const squaredDistance = sum(scaledRow.map((value, index) => (value - centre[index]) ** 2));
    return (dot(scaledRow, centre) + bias) ** 2 / (squaredDistance + epsilon);
  });
}

// Return the non-linear terms of a restricted cubic spline, as SplineCoxSurvival does.
function computeSplineTerms(value, knots) {
  const [penultimate, last] = knots.slice(-2);
  const computeCubic = (knot) => Math.max(Math.min(value, last) - knot, 0) ** 3;
  return knots.slice(0, -2).map((knot) => {
    const cubic = computeCubic(knot) - computeCubic(penultimate) * (last - knot) / (last - penultimate);
    const linearTail = 3 * Math.max(value - last, 0) * (last - knot) * (penultimate - knot);
    return (cubic + linearTail) / (last - knots[0]) ** 2;
  });
}

// Return one cause's log-risk for an encoded row, as the model's predict does.
function computeLogRisk(cause, row) {
  if (cause.prototypes) {
    return dot(computeActivations(cause, row), cause.prototypes.map((prototype) => prototype.weight));
  }
  const splineEffects = cause.splines.map(
    ({ column, knots, weights }) => dot(computeSplineTerms(row[column], knots), weights),
  );
  return dot(row, cause.weights) + sum(splineEffects);
}

// Return a function from a time to the cumulative hazard since conditioningTime, or since 0 if that is null.
// It mirrors BaselineHazard, or WeibullSurvival if the baseline has a shape.
function makeCumulativeHazard(cause, row, stratum, conditioningTime) {
  const { times, values, shape, reference, start: minEntry, end } = cause.baselines[stratum];
  const relativeHazard = Math.exp(Math.min(computeLogRisk(cause, row) - reference, MAX_LOG_RISK));
  const computeHazard = (time) => {
    if (time < minEntry || time > end) return NaN;
    if (shape) return relativeHazard * time ** shape;
    return relativeHazard * (values[bisectRight(times, time) - 1] ?? 0);
  };
  const initialHazard = conditioningTime === null ? 0 : computeHazard(conditioningTime);
  return (time) => Math.max(computeHazard(time) - initialHazard, 0);
}

// Return the times at which incidences are summed: the stratum's event times of every cause. One cause needs none.
function getIncidenceSteps({ causes, steps }, stratum) {
  if (causes.length === 1) return [];
  if (steps) return steps;
  const eventTimes = new Set(causes.flatMap((cause) => cause.baselines[stratum].times));
  return [...eventTimes].sort((left, right) => left - right);
}

// Return a function from a time to each cause's incidence and the survival, as predict_incidence and
// predict_survival give them. They are NaN outside the model's supported times.
function makeForecast(model, row, stratum, conditioningTime) {
  const { causes } = model;
  const steps = getIncidenceSteps(model, stratum);
  const hazardFunctions = causes.map((cause) => makeCumulativeHazard(cause, row, stratum, conditioningTime));
  const advanceState = (previous, time) => {
    const hazards = hazardFunctions.map((computeHazard) => computeHazard(time));
    const totalIncrement = sum(hazards) - sum(previous.hazards);
    const eventProbability = previous.survival * -Math.expm1(-totalIncrement);
    const incidence = previous.incidence.map((previousIncidence, cause) => {
      const increment = hazards[cause] - previous.hazards[cause];
      return previousIncidence + eventProbability * clip(increment / Math.max(totalIncrement, 1e-300), 0, 1);
    });
    return { hazards, incidence, survival: Math.exp(-sum(hazards)) };
  };
  const states = [{ hazards: causes.map(() => 0), incidence: causes.map(() => 0), survival: 1 }];
  for (const step of steps) states.push(advanceState(states.at(-1), step));
  return (time) => advanceState(states[bisectRight(steps, time)], time);
}
