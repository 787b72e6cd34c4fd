"use strict";
// Draws a transformer's trends as SVG: a strip of statuses, then a panel for each gas.

const PANEL = 68;
const GAP = 28;
const LEFT = 58;
const RIGHT = 12;
const AXIS = 24;
const NARROW = 500;
const HOUR = 3600000;
const DAY = 24 * HOUR;
const SPANS = { Week: 7 * DAY, Month: 31 * DAY, Year: 366 * DAY, All: Infinity };
const DASH_SAMPLES = { caution: "···", warning: "- -", alarm: "—" };
const KINDS = {
  monitor: { name: "monitor", key: "●", mark: "m-2.5,0a2.5,2.5 0 1 0 5,0a2.5,2.5 0 1 0 -5,0" },
  lab: { name: "laboratory", key: "◆", mark: "m0,-4.5l4.5,4.5 -4.5,4.5 -4.5,-4.5z" },
  untrusted: { name: "not trusted", key: "×", mark: "m-2,-2l4,4m0,-4l-4,4" },
  alert: { name: "alert", key: "▲", mark: "m0,-7l6,11h-12z" },
  event: { name: "operator event", key: "■", mark: "m-4,-4h8v8h-8z" },
};

function add(parent, tag, attributes = {}, text = "") {
  const isSvg = tag === "svg" || parent instanceof SVGElement;
  const space = isSvg ? "http://www.w3.org/2000/svg" : "http://www.w3.org/1999/xhtml";
  const element = parent.appendChild(document.createElementNS(space, tag));
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.textContent = text;
  return element;
}

// Times are on the site's own clock already, so they are read as UTC whatever the browser's zone.
const written = (time) => new Date(time).toISOString().slice(0, 16).replace("T", " ");

// Intl takes longer to start than the whole chart takes to draw.
const withCommas = (value) => (value < 1000 ? `${value}` : `${value}`.replace(/\B(?=(\d{3})+$)/g, ","));

function timeTicks(from, to, most) {
  const hours = [1, 3, 6, 12, 24, 48, 168, 336].find((n) => (to - from) / (n * HOUR) <= most);
  const ticks = [];
  if (hours) {
    const step = hours * HOUR;
    for (let time = Math.ceil(from / step) * step; time <= to; time += step) {
      ticks.push([time, time % DAY ? written(time).slice(11) : written(time).slice(0, 10)]);
    }
    return ticks;
  }
  const fits = (months) => (to - from) / (months * 30 * DAY) <= most;
  const months = [1, 2, 3, 6, 12, 24, 60, 120].find(fits) ?? 600;
  const first = Math.floor((new Date(from).getUTCFullYear() * 12) / months) * months;
  for (let month = first, time; (time = Date.UTC(0, month - 1900 * 12)) <= to; month += months) {
    if (time >= from) ticks.push([time, written(time).slice(0, months < 12 ? 7 : 4)]);
  }
  return ticks;
}

function valueTicks(low, high) {
  const size = 10 ** Math.floor(Math.log10((high - low) / 3));
  const step = size * [1, 2, 5, 10].find((n) => (high - low) / (n * size) <= 3.5);
  const first = Math.ceil(low / step);
  const length = Math.floor(high / step) - first + 1;
  return Array.from({ length }, (_, n) => Number(((first + n) * step).toPrecision(6)));
}

class Trends {
  constructor(element) {
    this.element = element;
    const bar = add(element, "div", { class: "spans" });
    for (const [name, length] of Object.entries(SPANS)) {
      add(bar, "button", { type: "button" }, name).onclick = () => this.zoom({ length });
    }
    this.key = add(bar, "span", { class: "aside" });
    const label = "Status and each gas over time. The arrow keys read out the points.";
    this.svg = add(element, "svg", { role: "img", "aria-label": label, tabindex: 0 });
    this.readout = add(element, "p", { class: "readout", "aria-live": "polite" });
    this.view = { length: Infinity };
    this.listen();
    this.read();
    new ResizeObserver(() => element.clientWidth !== this.width && this.draw()).observe(element);
  }

  read() {
    this.figure = JSON.parse(this.element.querySelector("script").textContent);
    const { marks, panels } = this.figure;
    this.rows = [{ series: marks }, ...panels];
    const drawn = this.rows.flatMap((row) => row.series).filter((series) => series.x.length);
    const kinds = Object.keys(KINDS).filter((kind) => drawn.some((series) => series.kind === kind));
    this.key.replaceChildren();
    for (const kind of kinds) {
      add(add(this.key, "span"), "b", { class: kind }, KINDS[kind].key).after(this.name(kind));
    }
    this.draw();
  }

  name(kind) {
    return this.figure.names[kind] ?? KINDS[kind].name;
  }

  // A view is the latest `length` of time, which follows new readings, or a fixed `range`.
  zoom(view) {
    this.view = view;
    this.draw();
  }

  draw() {
    const [first, last] = this.figure.span;
    const start = Math.max(first, last - this.view.length);
    const spare = Math.max((last - start) / 100, HOUR);
    [this.from, this.to] = this.view.range ?? [start - spare, last + spare];
    this.width = this.element.clientWidth;
    this.bottom = this.rows.length * (PANEL + GAP) - GAP + 8;
    this.svg.replaceChildren();
    this.svg.setAttribute("viewBox", `0 0 ${this.width} ${this.bottom + AXIS}`);
    for (const [time, text] of timeTicks(this.from, this.to, (this.width - LEFT) / 90)) {
      const x = this.x(time);
      add(this.svg, "path", { class: "grid", d: `M${x},0V${this.bottom}` });
      const place = { x: Math.min(x, this.width - 3.2 * text.length), y: this.bottom + 16 };
      add(this.svg, "text", { ...place, "text-anchor": "middle" }, text);
    }
    this.rows.forEach((row, number) => {
      row.top = 8 + number * (PANEL + GAP);
      row.group = add(this.svg, "g", { "aria-label": row.label ?? "Status" });
      if (number) this.drawPanel(row);
      else this.drawStatus(row);
      for (const series of row.series) this.drawSeries(row, series);
    });
    this.cursor = add(this.svg, "path", { class: "cursor" });
    this.element.dataset.drawn = "";
  }

  x(time) {
    const share = (time - this.from) / (this.to - this.from);
    return Math.round(10 * (LEFT + share * (this.width - LEFT - RIGHT))) / 10;
  }

  y(row, value) {
    return Math.round(10 * (row.top + (PANEL * (row.high - value)) / (row.high - row.low))) / 10;
  }

  timeAt(event) {
    const share = (event.offsetX - LEFT) / (this.width - LEFT - RIGHT);
    return this.from + Math.min(Math.max(share, 0), 1) * (this.to - this.from);
  }

  pointsOf(row) {
    const points = row.series.flatMap((series) =>
      series.x.map((time, i) => ({ series, time, value: series.y[i], text: series.text?.[i] })),
    );
    return points.filter((p) => p.value !== null && p.time >= this.from && p.time <= this.to);
  }

  rule(row, value, name, label) {
    const y = this.y(row, value);
    add(row.group, "path", { class: name, d: `M${LEFT},${y}H${this.width - RIGHT}` });
    if (label) add(row.group, "text", { x: LEFT - 6, y: y + 4, "text-anchor": "end" }, label);
  }

  drawStatus(row) {
    const { x, y, names } = this.figure.status;
    [row.low, row.high] = [-0.5, names.length - 0.5];
    names.forEach((name, status) => this.rule(row, status, "grid", name));
    const steps = add(row.group, "path", { class: "step" });
    let path = "";
    x.forEach((time, i) => {
      const end = x[i + 1] ?? time;
      if (end < this.from || time > this.to) return;
      const from = `${this.x(Math.max(time, this.from))},${this.y(row, y[i])}`;
      const stay = `${from}H${this.x(Math.min(end, this.to))}`;
      path += (path ? "L" : "M") + stay;
      add(row.group, "path", { class: `stay ${names[y[i]]}`, d: `M${stay}` });
    });
    steps.setAttribute("d", path);
    const alerts = this.pointsOf(row).filter((point) => point.series.kind === "alert");
    const lines = alerts.map(({ time }) => `M${this.x(time)},${row.top}V${this.bottom}`);
    add(row.group, "path", { class: "through", d: lines.join("") });
  }

  // A panel is scaled to the readings in view, and to the next limit if that is near.
  drawPanel(row) {
    const values = this.pointsOf(row).map((point) => point.value);
    const limits = row.limits.map(([, ppm]) => ppm);
    let top = Math.max(0, ...values);
    const next = limits.find((limit) => limit >= top);
    if (next < 2 * top || (next && next === limits[0])) top = next;
    [row.low, row.high] = [Math.min(0, ...values), 1.12 * (top || 1)];
    for (const tick of valueTicks(row.low, 0.95 * row.high)) {
      this.rule(row, tick, "grid", withCommas(tick));
    }
    const title = add(row.group, "text", { x: 0, y: row.top - 6 });
    add(title, "tspan", { class: "title" }, row.label);
    add(title, "tspan", { dx: 5 }, row.unit);
    for (const [tier, ppm, text] of row.limits) {
      if (ppm <= row.high) this.rule(row, ppm, `limit ${tier}`);
      add(title, "tspan", { class: tier, dx: 6 }, `${DASH_SAMPLES[tier]} ${tier} ${text}`);
    }
    if (this.width < NARROW && title.getComputedTextLength() > this.width) {
      title.style.fontSize = `${Math.floor((10.5 * this.width) / title.getComputedTextLength())}px`;
    }
  }

  drawSeries(row, series) {
    let [line, marks, pen] = ["", "", "M"];
    series.x.forEach((time, i) => {
      if (series.y[i] === null || time < this.from || time > this.to) return void (pen = "M");
      const place = `${this.x(time)},${this.y(row, series.y[i])}`;
      // Starting with a stroke of no length shows a reading that stands alone between two gaps.
      line += pen === "M" ? `M${place}h0` : `L${place}`;
      pen = "L";
      if (series.kind !== "monitor" || !series.isDense) marks += `M${place}${KINDS[series.kind].mark}`;
    });
    if (series.kind === "monitor") add(row.group, "path", { class: "line", d: line });
    if (series.kind === "lab") add(row.group, "path", { class: "step", d: line });
    if (marks) add(row.group, "path", { class: series.kind, d: marks });
  }

  // Read out the point of a row that is nearest to a time, or so many steps from that one.
  point(number, time, steps = 0) {
    this.number = Math.min(Math.max(number, 0), this.rows.length - 1);
    const row = this.rows[this.number];
    const points = this.pointsOf(row).sort((a, b) => a.time - b.time);
    const away = points.map((point) => Math.abs(point.time - time));
    const nearest = steps ? this.index : away.lastIndexOf(Math.min(...away));
    this.index = Math.min(Math.max(nearest + steps, 0), points.length - 1);
    const point = points[this.index];
    if (!point) return;
    this.time = point.time;
    const { kind } = point.series;
    const isBare = kind !== "monitor" && point.time % DAY === 0;
    const when = isBare ? written(point.time).slice(0, 10) : `${written(point.time)} ${this.figure.zone}`;
    const what = point.text ?? `${row.label} ${point.value} ${row.unit}, ${this.name(kind)}`;
    this.readout.textContent = `${when}: ${what}`;
    const [x, y] = [this.x(point.time), this.y(row, point.value)];
    this.cursor.setAttribute("d", `M${x},0V${this.bottom}M${x - 5},${y - 5}h10v10h-10z`);
  }

  listen() {
    const { svg } = this;
    const pointAt = (event) => this.point(Math.floor((event.offsetY + GAP / 2) / (PANEL + GAP)), this.timeAt(event));
    let start = null;
    // Only a mouse drags: under a finger the page must scroll.
    svg.onpointerdown = (event) => {
      pointAt(event);
      if (event.pointerType !== "mouse" || event.button) return;
      start = this.timeAt(event);
      svg.setPointerCapture(event.pointerId);
    };
    svg.onpointermove = (event) => {
      if (start === null) return pointAt(event);
      const band = `M${this.x(start)},0H${this.x(this.timeAt(event))}V${this.bottom}H${this.x(start)}z`;
      this.cursor.setAttribute("d", band);
    };
    svg.onpointerup = (event) => {
      const range = [start ?? this.timeAt(event), this.timeAt(event)].sort((a, b) => a - b);
      start = null;
      const isDrag = this.x(range[1]) - this.x(range[0]) > 5 && range[1] - range[0] > HOUR;
      if (isDrag) this.zoom({ range });
    };
    svg.ondblclick = () => this.zoom({ length: Infinity });
    svg.onkeydown = (event) => {
      const moves = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] };
      if (!(event.key in moves)) return;
      event.preventDefault();
      const [rows, steps] = moves[event.key];
      if (this.time === undefined) this.point(1, this.to);
      else this.point(this.number + rows, this.time, steps);
    };
  }
}

function drawTrends() {
  for (const element of document.querySelectorAll(".trends")) {
    element.trends?.read();
    element.trends ??= new Trends(element);
  }
}

addEventListener("renewed", drawTrends);
drawTrends();
