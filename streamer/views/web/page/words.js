// Numbers, times and names as text. Text reaches the page only through textContent.
"use strict";

const $ = (id) => document.getElementById(id);

function element(tag, text = "", className = "") {
  return Object.assign(document.createElement(tag), { textContent: text, className });
}

/** Leaves equal text alone, so that it can be selected while the page runs. */
function setText(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

/** Rebuilds a node's children only when what they show has changed. */
function fill(node, shown, build) {
  const key = JSON.stringify(shown);
  if (node.shown !== key) node.replaceChildren(...build(shown));
  node.shown = key;
}

function fillOptions(select, labels, index) {
  fill(select, labels, () => labels.map((label) => element("option", label)));
  if (select.selectedIndex !== index) select.selectedIndex = index;
}

/** Control characters as escapes, so that a name can neither hide nor reverse its neighbours. */
const printable = (text) =>
  String(text).replace(/[\p{Cc}\u202a-\u202e\u2066-\u2069]/gu, (c) => {
    const code = c.charCodeAt(0).toString(16);
    return code.length > 2 ? `\\u${code}` : `\\x${code.padStart(2, "0")}`;
  });

const shorten = (text, most) => (text.length > most ? `${text.slice(0, most - 1)}…` : text);
const count = (n) => Math.round(n).toLocaleString("en-US");
const percent = (share) => (share == null ? "–" : `${Math.round(100 * share)}%`);
const steps = (n) => `${n} step${n === 1 ? "" : "s"}`;

function number(value, digits = 3) {
  if (value == null) return "–";
  const rounded = Number(value.toPrecision(digits));
  const size = Math.abs(rounded);
  return size && (size < 1e-3 || size >= 1e10) ? rounded.toExponential() : String(rounded);
}

function duration(seconds) {
  const units = [[86400, "d"], [3600, "h"], [60, "min"], [1, "s"], [1e-3, "ms"], [1e-6, "µs"]];
  const [size, unit] = units.find(([s]) => Number(number(seconds)) >= (s > 1 ? 2 * s : s)) ?? units.at(-1);
  return `${number(seconds / size)} ${unit}`;
}

/** A tick, with the digits that tell it from the next. */
function tick(value, step) {
  if (Math.abs(value) < step / 100) return "0";
  return number(value, Math.min(16, Math.max(2, 2 + Math.ceil(Math.log10(Math.abs(value) / step)))));
}

const DAY = 86400;
const CLOCK_STEPS = [
  ...[1e-6, 1e-5, 1e-4, 1e-3, 0.01, 0.1].flatMap((s) => [s, 2 * s, 5 * s]),
  ...[1, 60].flatMap((s) => [s, 2 * s, 5 * s, 10 * s, 15 * s, 30 * s]),
  ...[1, 2, 3, 6, 12].map((hours) => 3600 * hours),
  ...[1, 2, 7, 14, 30, 91, 182, 365, 730, 1826, 3652, 7305, 18262, 36524].map((days) => DAY * days),
];

/** Turns seconds into places on the time axis, and those into the words that the source uses. */
class Clock {
  constructor({ kind = "number", scale = 1, zero = 0, offset = 0, label = "time (s)" } = {}) {
    Object.assign(this, { kind, scale, zero, offset: offset ?? 0, label });
    this.steps = kind === "number" ? undefined : CLOCK_STEPS;
  }

  /** Seconds since 1970 are shown as local time. */
  static guess(t) {
    if (!(t > 1e9 && t < 1e10)) return new Clock();
    const offset = -60 * new Date(1e3 * t).getTimezoneOffset();
    return new Clock({ kind: "date", offset, label: "local time" });
  }

  place = (t) => (this.steps ? t + this.offset : t / this.scale + this.zero);
  seconds = (place) => (this.steps ? place - this.offset : (place - this.zero) * this.scale);

  text(place, step, withDate = step >= 3600) {
    if (!this.steps) return tick(place, step);
    const micros = Math.round(1e6 * (place - Math.floor(place)));
    const whole = Math.floor(place) + (micros === 1e6);
    const [date, time] = new Date(1e3 * whole).toISOString().split("T");
    if (this.kind === "date" && step >= DAY) return date;
    const digits = Math.min(6, Math.ceil(-Math.log10(step) - 1e-9));
    const fraction = digits > 0 ? `.${String(micros % 1e6).padStart(6, "0").slice(0, digits)}` : "";
    const day = this.kind === "date" && withDate ? `${date} ` : "";
    return day + time.slice(0, step >= 60 ? 5 : 8) + fraction;
  }

  /** The time of one sample, where samples are `dt` seconds apart. */
  stamp(t, dt) {
    const text = this.text(this.place(t), this.steps ? dt : dt / this.scale, true);
    return this.label === "time (s)" ? `${text} s` : text;
  }
}
