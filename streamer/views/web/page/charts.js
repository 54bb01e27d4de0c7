// A chart of lines that each have their own x values, drawn by uPlot.

const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);
const WHOLE_HOLES = 2; // for uPlot.join: a null also blanks the other lines' x values next to it
const FONT = "12px system-ui, sans-serif";

/**
 * `draw` takes {x, y, lines, range, yRange, marks, paint}. `x` is an axis label or a Clock.
 * A line is {label, colour, x, y, dashed, dots, stepped}; a band is {label, colour, x, y, upper, mayOverflow}.
 */
class Chart {
  constructor(id, onZoom = null) {
    this.legend = element("div", "", "legend");
    this.box = element("div", "", "plot");
    this.readout = element("div", "", "readout");
    this.onZoom = onZoom;
    $(id).append(this.legend, this.box);
    new ResizeObserver(() => this.plot?.setSize(this.size)).observe(this.box);
  }

  get size() {
    return { width: this.box.clientWidth, height: this.box.clientHeight };
  }

  /** Words in place of the chart. */
  say(text) {
    this.clear();
    this.box.append(element("p", text, "empty"));
  }

  clear() {
    this.plot?.destroy();
    this.plot = this.key = null;
    this.legend.replaceChildren();
    this.box.replaceChildren();
  }

  draw(spec) {
    this.spec = spec;
    const looks = spec.lines.map(({ x, y, upper, ...look }) => look);
    const key = JSON.stringify([spec.x, spec.y, looks, document.documentElement.dataset.theme]);
    const tables = spec.lines.map(({ x, y, upper }) => (upper ? [x, upper, y] : [x, y]));
    const data = uPlot.join(tables, tables.map((table) => table.map(() => WHOLE_HOLES)));
    if (key === this.key) return this.plot.setData(data);
    this.clear();
    this.key = key;
    this.legend.append(...spec.lines.filter((line) => line.label).map(legendEntry));
    this.plot = new uPlot(this.options(spec), data, this.box);
    this.readout.hidden = true;
    this.plot.over.append(this.readout);
  }

  options({ x, y, lines }) {
    const series = [{}];
    const bands = [];
    for (const line of lines) {
      const stroke = colour(line.colour);
      if (line.upper) {
        bands.push({ series: [series.length, series.length + 1], fill: `${stroke}30` });
        series.push(...[0, 1].map(() => ({ auto: !line.mayOverflow, stroke: "transparent", points: { show: false } })));
      } else {
        series.push({
          stroke,
          width: line.width ?? 1.6,
          dash: line.dashed ? [6, 4] : undefined,
          pxAlign: 0,
          points: { show: Boolean(line.dots), size: line.dots === "only" ? 6 : 4, width: 0, fill: stroke },
          ...(line.dots === "only" || line.hidden ? { paths: () => null } : {}),
          ...(line.stepped ? { paths: uPlot.paths.stepped({ align: 1 }) } : {}),
        });
      }
    }
    return {
      ...this.size,
      series,
      bands,
      padding: [8, 18, 0, 0],
      legend: { show: false },
      cursor: {
        y: false,
        points: { show: false },
        drag: { x: Boolean(this.onZoom), setScale: false, dist: 6 },
        bind: { dblclick: () => () => this.onZoom?.(null) },
      },
      scales: {
        x: { time: false, range: (_, low, high) => this.spec.range ?? widened(low, high, 0) },
        y: { range: (_, low, high) => this.spec.yRange ?? widened(low, high, 0.08) },
      },
      axes: [this.xAxis(x), yAxis(y)],
      hooks: {
        draw: [(plot) => this.paint(plot)],
        setCursor: [(plot) => this.read(plot)],
        setSelect: [(plot) => this.zoom(plot)],
      },
    };
  }

  xAxis(x) {
    const isTime = x instanceof Clock;
    const text = (value, step) => (isTime ? x.text(value, step) : tick(value, step));
    return {
      ...axis(isTime ? x.label : x),
      size: 26,
      incrs: isTime ? x.steps : this.spec.xSteps,
      space: (_, __, low, high) => 30 + 7 * (isTime ? text(high, (high - low) / 4).length : 4),
      values: (_, ticks, __, ___, step) => ticks.map((value) => text(value, step)),
    };
  }

  paint(plot) {
    const { ctx, bbox } = plot;
    const scale = uPlot.pxRatio;
    ctx.save();
    ctx.beginPath();
    ctx.rect(bbox.left, bbox.top, bbox.width, bbox.height);
    ctx.clip();
    this.spec.paint?.(ctx, (x, y) => [plot.valToPos(x, "x", true), plot.valToPos(y, "y", true)]);
    Object.assign(ctx, { textAlign: "left", textBaseline: "top", lineWidth: scale });
    ctx.font = `${11 * scale}px system-ui, sans-serif`;
    let [lineEnd, textEnd] = [bbox.left - scale, 0];
    const labelled = [];
    for (const { x, label } of this.spec.marks ?? []) {
      const left = Math.round(plot.valToPos(x, "x", true));
      if (left < lineEnd || left > bbox.left + bbox.width) continue;
      lineEnd = left + 3 * scale;
      ctx.fillStyle = colour("plain");
      for (let top = 0; top < bbox.height; top += 6 * scale) ctx.fillRect(left, bbox.top + top, scale, 3 * scale);
      if (label) labelled.push([left, label]);
    }
    for (const [left, label] of labelled) {
      const width = ctx.measureText(label).width + 6 * scale;
      const start = left + width < bbox.left + bbox.width ? left + scale : left - width;
      if (start < textEnd) continue;
      textEnd = start + width;
      ctx.fillStyle = colour("card");
      ctx.fillRect(start, bbox.top, width, 14 * scale);
      ctx.fillStyle = colour("quiet");
      ctx.fillText(label, start + 3 * scale, bbox.top + 2 * scale);
    }
    ctx.restore();
  }

  /** The values under the pointer. */
  read(plot) {
    const { left } = plot.cursor;
    const { x: across, lines, paint } = this.spec;
    this.readout.hidden = !(left >= 0) || Boolean(paint);
    if (this.readout.hidden) return;
    const at = plot.posToVal(left, "x");
    const pixel = Math.abs(plot.posToVal(left + 1, "x") - at);
    const rows = [across instanceof Clock ? across.text(at, across.steps ? pixel : 10 * pixel, true) : `${Math.round(at)} ${across}`];
    const step = (plot.scales.y.max - plot.scales.y.min) / 100;
    for (const { label, x, y, upper } of lines) {
      const k = nearest(x, at);
      if (!label || y[k] == null || at < x[0] - 8 * pixel || at > x.at(-1) + 8 * pixel) continue;
      rows.push(`${label}: ${tick(y[k], step)}${upper ? ` to ${tick(upper[k], step)}` : ""}`);
    }
    this.readout.textContent = rows.join("\n");
    const isLeft = left < plot.over.clientWidth / 2;
    Object.assign(this.readout.style, { left: isLeft ? "" : "4px", right: isLeft ? "4px" : "" });
  }

  zoom(plot) {
    const { left, width } = plot.select;
    if (!width) return;
    plot.setSelect({ left: 0, width: 0 }, false);
    this.onZoom([left, left + width].map((pixel) => plot.posToVal(pixel, "x")));
  }
}

function axis(label) {
  const lines = { stroke: colour("grid"), width: 1 };
  return {
    label: shorten(label, 40), labelFont: FONT, labelSize: 18, font: FONT, gap: 4,
    stroke: colour("quiet"), grid: lines, ticks: { ...lines, size: 4 },
  };
}

function yAxis(label) {
  return {
    ...axis(shorten(label, 24)),
    space: 22,
    values: (_, ticks, __, ___, step) => ticks.map((value) => tick(value, step)),
    size: (_, texts) => 10 + 7.5 * Math.max(6, ...(texts ?? []).map((text) => text.length)),
  };
}

function legendEntry({ label, colour: name, upper, dashed }) {
  const swatch = element("i", "", upper ? "band" : dashed ? "dashed" : "");
  swatch.style.color = `var(--${name})`;
  const entry = element("span", label);
  entry.prepend(swatch);
  return entry;
}

/** A range with a margin, which is never empty. */
function widened(low, high, share) {
  if (low == null) return [0, 1];
  const isFlat = high - low <= 1e-12 * Math.abs(high);
  const margin = isFlat ? Math.abs(high) / 100 || 1 : share * (high - low);
  return [low - margin, high + margin];
}

function extent(values) {
  const known = values.filter((value) => value != null);
  return known.length ? [Math.min(...known), Math.max(...known)] : [null, null];
}

function nearest(sorted, value) {
  const after = sorted.findIndex((x) => x >= value);
  if (after < 0) return sorted.length - 1;
  return after && value - sorted[after - 1] < sorted[after] - value ? after - 1 : after;
}
