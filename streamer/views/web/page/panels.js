// Draws a picture (see picture.py) into the page, for the dashboard and the report alike.

const TONES = {
  ok: "good", "known-f": "good", "no-input": "good",
  warming: "warn", gap: "warn", adapting: "warn", weak: "warn", idle: "warn", unidentifiable: "warn",
  degraded: "bad", untrusted: "bad", disconnected: "bad", refused: "bad",
};
const hasValues = (values) => values.some((value) => value != null);

/** `draw` takes a view: {picture, stretch, clock, channel, ahead, range, facts}. */
class Panels {
  constructor(onZoom) {
    this.charts = {};
    for (const id of ["earlier", "terms", "error", "inputs"]) this.charts[id] = new Chart(id, onZoom);
    for (const id of ["outlook", "skill", "phase"]) this.charts[id] = new Chart(id);
  }

  draw(view) {
    const { picture, stretch, clock, channel, ahead } = view;
    const times = stretch.signal.t.length > 1 ? [stretch.signal.t[0], stretch.signal.t.at(-1)] : null;
    this.range = view.range ?? times?.map(clock.place);
    const marks = picture.events
      .filter((event) => event.t != null)
      .map((event) => ({ x: clock.place(event.t), label: printable(event.kind) }))
      .sort((a, b) => a.x - b.x);
    const scene = {
      ...view,
      row: picture.channels.indexOf(channel), // of the arrays that have a row for each channel
      name: channelLabel(picture, channel),
      time: { x: clock, range: this.range, marks: marks.map(({ x }) => ({ x })) },
      marks,
      interval: picture.coverage ? `${percent(picture.coverage)} interval` : "interval",
    };
    $("main").hidden = false;
    fillOptions($("channel"), picture.names.map(printable), channel);
    setText($("ahead-text"), `${steps(ahead)} · ${duration(ahead * picture.dt)}`);
    for (const part of ["facts", "earlier", "outlook", "skill", "phase", "weights", "terms", "inputs", "events"]) {
      this[part](scene);
    }
  }

  facts({ picture: { skill, coverage }, row, ahead, facts }) {
    const [ours, held, inside] = ["rmse", "persistence", "coverage"].map((k) => skill?.[k][row][ahead - 1]);
    const gain = ours == null || !held ? null : held / ours;
    const times = (ratio) => (ratio > 1e4 ? "far" : `${number(ratio, ratio < 100 ? 2 : 3)}×`);
    let verdict = ["–"];
    if (gain != null && Math.abs(gain - 1) < 0.05) verdict = ["the same"];
    else if (gain != null) verdict = gain > 1 ? [`${times(gain)} better`, "good"] : [`${times(1 / gain)} worse`, "bad"];
    const all = [
      facts[0],
      ["Against persistence", ...verdict],
      [coverage ? `In the ${percent(coverage)} interval` : "In the interval", percent(inside)],
      ...facts.slice(1),
    ];
    fill($("facts"), all, () =>
      all.map(([name, value, tone]) => {
        const fact = element("div", "", tone ?? "");
        fact.append(element("dt", name), element("dd", value));
        return fact;
      }),
    );
  }

  earlier({ stretch, clock, row, name, ahead, time, marks, interval }) {
    const earlier = stretch.earlier[ahead];
    const x = earlier.t.map(clock.place);
    const isDense = stretch.thinned || stretch.signal.t.length > 900;
    const width = isDense ? 1 : 1.4;
    const line = { colour: "forecast", x, width, dots: stretch.dotted && "only" };
    const band = { label: interval, colour: "forecast", x, y: earlier.lower[row], upper: earlier.upper[row] };
    band.mayOverflow = true; // or the wide intervals after a surprise would set the scale
    const measured = measuredLine(stretch.signal, clock, row);
    setText($("earlier-title"), `What happened, and what was forecast ${steps(ahead)} before`);
    this.charts.earlier.draw({
      ...time,
      marks,
      y: name,
      lines: [
        { ...measured, width: isDense || stretch.dotted ? 1.2 : 3, label: stretch.thinned ? "measured (peaks kept)" : "measured" },
        { ...line, label: "forecast", y: earlier.forecast[row] },
        ...(stretch.dotted ? [] : [band]),
      ],
    });
    setText($("error-title"), `Error of the forecast made ${steps(ahead)} before`);
    if (!hasValues(earlier.error[row])) return this.charts.error.say("No forecast has met its sample yet.");
    const lines = [{ ...line, label: "forecast − measured", y: earlier.error[row] }];
    this.charts.error.draw({ ...time, y: name, lines });
  }

  outlook({ stretch: { lead, fan }, picture, clock, row, name, interval }) {
    if (!fan.t.length) return this.charts.outlook.say("No forecast from this time is kept.");
    setText($("outlook-title"), `The forecast from ${clock.stamp(fan.t[0] - picture.dt, picture.dt)}`);
    const lines = [
      measuredLine(lead, clock, row),
      ...fanLines(fan, lead, clock, row, "forecast", "forecast", interval),
    ];
    this.charts.outlook.draw({ x: clock, y: name, lines });
  }

  skill({ picture: { skill, horizon }, row, name, ahead }) {
    if (!skill || !hasValues(skill.rmse[row])) return this.charts.skill.say("Nothing has been scored yet.");
    const x = Array.from({ length: horizon }, (_, k) => k + 1);
    const dots = horizon <= 40;
    this.charts.skill.draw({
      x: "steps ahead",
      y: `RMSE of ${name}`,
      xSteps: [1, 2, 5, 10, 20, 50, 100, 200, 500],
      range: [0, horizon + 0.5],
      yRange: [0, 1.1 * extent([...skill.rmse[row], ...skill.persistence[row]])[1] || 1],
      marks: [{ x: ahead }],
      lines: [
        { label: "forecast", colour: "forecast", x, y: skill.rmse[row], dots },
        { label: "persistence (the last sample)", colour: "plain", x, y: skill.persistence[row], dashed: true, dots },
      ],
    });
  }

  /** Against a neighbouring channel; a lone channel against its own past. */
  phase({ picture, stretch: { orbit }, channel, name, ahead }) {
    const other = channel + 1 in orbit ? channel + 1 : Math.max(channel - 1, 0);
    const late = other === channel ? Math.min(ahead, 5) : 0;
    const [xs, ys] = [orbit[channel].slice(late), orbit[other].slice(0, orbit[other].length - late)];
    if (!hasValues(xs) || !hasValues(ys)) return this.charts.phase.say("There are too few samples yet.");
    const [range, yRange] = [xs, ys].map((values) => widened(...extent(values), 0.06));
    const paint = (ctx, place) => {
      Object.assign(ctx, { strokeStyle: colour("measured"), lineWidth: 1.2 * uPlot.pxRatio, lineJoin: "round" });
      const piece = Math.ceil(xs.length / 8);
      for (let start = 0; start < xs.length; start += piece) {
        ctx.globalAlpha = Math.min(1, 0.15 + (start + piece) / xs.length) ** 1.5;
        ctx.beginPath();
        for (let k = start, isDown = false; k <= start + piece; k++) {
          const isKnown = xs[k] != null && ys[k] != null;
          if (isKnown) ctx[isDown ? "lineTo" : "moveTo"](...place(xs[k], ys[k]));
          isDown = isKnown;
        }
        ctx.stroke();
      }
      if (xs.at(-1) == null || ys.at(-1) == null) return;
      ctx.fillStyle = colour("measured");
      ctx.beginPath();
      ctx.arc(...place(xs.at(-1), ys.at(-1)), 4 * uPlot.pxRatio, 0, 2 * Math.PI);
      ctx.fill();
    };
    this.charts.phase.draw({
      x: name,
      y: late ? `${steps(late)} earlier` : channelLabel(picture, other),
      lines: [{ label: "the last samples; older is fainter", colour: "measured", x: range, y: yRange, hidden: true }],
      range, yRange, paint,
    });
  }

  weights({ picture, row, ahead, noWeights }) {
    setText($("weights-title"), `The members' weights, ${steps(ahead)} ahead`);
    const ranked = Object.entries(picture.weights)
      .map(([member, all]) => [member, all[row][ahead - 1]])
      .sort((a, b) => Math.round(100 * b[1]) - Math.round(100 * a[1]));
    const rest = ranked.length > 8 ? ranked.splice(7) : [];
    if (rest.length) ranked.push([`${rest.length} others`, rest.reduce((sum, [, share]) => sum + share, 0)]);
    const shares = ranked.map(([member, share]) => [member, percent(share)]);
    fill($("weights"), [shares, noWeights], () => {
      if (!shares.length) return [element("p", noWeights, "quiet")];
      return shares.flatMap(([member, share]) => {
        const bar = element("div");
        bar.style.width = share;
        return [element("span", printable(member)), bar, element("span", share)];
      });
    });
  }

  terms({ picture, stretch: { terms, thinned }, clock, row, channel, time }) {
    const name = printable(picture.names[channel]);
    const equations = (picture.equations ?? "").split("\n").filter((line) => !/^(\(|No equations)/.test(line));
    const isSecond = equations.some((line) => line.startsWith(`${picture.names[channel]}'' =`));
    setText($("terms-title"), `f(x) and g(x)·u of ${name}`);
    setText($("split"), picture.split);
    $("split").className = `badge ${TONES[picture.split] ?? ""}`;
    setText($("reason"), printable(picture.reason));
    setText($("equations"), picture.split === "warming" ? "" : equations.map(printable).join("\n"));
    const line = { x: terms.t.map(clock.place), width: thinned ? 1 : 1.6 };
    const lines = [
      { ...line, label: "f(x), its own dynamics", colour: "f", y: terms.f[row] },
      { ...line, label: "g(x)·u, the inputs' share", colour: "plan", y: terms.gu[row] },
    ].filter(({ y }) => hasValues(y));
    if (!lines.length) return this.charts.terms.say(`Withheld (${picture.split}). ${printable(picture.reason)}`);
    const unit = printable(picture.units?.[channel] ?? shorten(name, 12));
    this.charts.terms.draw({ ...time, y: `${unit} per s${isSecond ? "²" : ""}`, lines });
  }

  inputs({ picture, stretch: { inputs, thinned }, clock, time }) {
    $("inputs").hidden = !picture.input_names.length;
    if ($("inputs").hidden) return;
    const [x, colours] = [inputs.t.map(clock.place), ["plan", "f", "measured", "plain"]];
    const lines = inputs.u.slice(0, 8).map((y, i) => ({
      label: printable(picture.input_names[i]), colour: colours[i % 4], dashed: i > 3, width: thinned ? 1 : 1.6, x, y,
    }));
    this.charts.inputs.draw({ ...time, y: lines.length > 1 ? "inputs" : "input", lines });
  }

  events({ picture: { events, dt }, clock }) {
    fill($("events"), events, () => {
      if (!events.length) return [element("li", "None.", "quiet")];
      return events.toReversed().map(({ kind, message, t }) => {
        const item = element("li", shorten(message.split("\n").map(printable).join("; "), 200));
        item.prepend(element("time", t == null ? "" : clock.stamp(t, dt)), element("b", printable(kind)));
        return item;
      });
    });
  }
}

function channelLabel({ names, units }, channel) {
  const [name, unit] = [names[channel], units?.[channel]];
  return printable(unit && !name.endsWith(`${unit})`) && !name.endsWith(`${unit}]`) ? `${name} (${unit})` : name);
}

function measuredLine(signal, clock, row) {
  return { label: "measured", colour: "measured", x: signal.t.map(clock.place), y: signal.x[row] };
}

/** A forecast and its interval, opening from the last sample before them. */
function fanLines(fan, lead, clock, row, name, label, interval) {
  const from = (values, first) => (lead?.t.length ? [first.at(-1), ...values] : values);
  const x = from(fan.t, lead?.t).map(clock.place);
  const [y, lower, upper] = [fan.forecast, fan.lower, fan.upper].map((band) => from(band[row], lead?.x[row]));
  const line = { label, colour: name, x, y, width: 2 };
  return interval ? [line, { label: interval, colour: name, x, y: lower, upper }] : [line];
}

function zoomed([low, high], factor) {
  const [middle, half] = [(low + high) / 2, (factor * (high - low)) / 2];
  return [middle - half, middle + half];
}

function notify(text, tone = "") {
  $("notice").hidden = !text;
  $("notice").className = `notice ${tone}`;
  setText($("notice"), text);
}

/** Follows the system's light or dark until the button is pressed. */
function startTheme(redraw) {
  const system = matchMedia("(prefers-color-scheme: dark)");
  const set = (isDark) => {
    document.documentElement.dataset.theme = isDark ? "dark" : "light";
    $("theme").textContent = isDark ? "Light" : "Dark";
  };
  set(system.matches);
  system.onchange = () => (set(system.matches), redraw());
  $("theme").onclick = () => (set(document.documentElement.dataset.theme === "light"), redraw());
}
