// The what-if panel: draw a plan for the inputs, and the daemon answers with a forecast.

class WhatIf {
  constructor(post) {
    this.post = post;
    this.sketch = new Chart("sketch");
    this.answer = new Chart("answer");
    $("input").onchange = () => this.draw();
    $("ask").onclick = () => this.ask();
    $("hold").oninput = () => {
      if (!Number.isFinite($("hold").valueAsNumber)) return;
      this.plan[this.input].fill($("hold").valueAsNumber);
      this.ask();
    };
    this.sketch.box.onpointerdown = (event) => {
      this.sketch.box.setPointerCapture(event.pointerId);
      this.stroke(event);
    };
    this.sketch.box.onpointermove = (event) => this.pen && this.stroke(event);
    this.sketch.box.onlostpointercapture = () => (this.pen = null);
  }

  get input() {
    return Math.max(0, $("input").selectedIndex);
  }

  update(view, obstacle) {
    const { picture } = (this.view = view);
    $("what-if").hidden = !picture.input_names.length;
    $("what-if-body").hidden = Boolean(obstacle);
    const key = JSON.stringify([picture.topic, picture.names, picture.input_names, picture.horizon]);
    if (key !== this.key) {
      Object.assign(this, { key, reply: null, ranges: [], pen: null });
      this.plan = picture.input_names.map((_, i) => Array(picture.horizon).fill(picture.u[i] ?? 0));
      fillOptions($("input"), picture.input_names.map(printable), 0);
    }
    const invitation = "Draw the inputs to come. The daemon answers from its newest sample, and nothing is sent to the plant.";
    setText($("what-if-note"), obstacle || invitation);
    if (!obstacle && !$("what-if").hidden) this.draw();
  }

  stroke({ clientX, clientY }) {
    const { plot } = this.sketch;
    const { left, top, height } = plot.over.getBoundingClientRect();
    const plan = this.plan[this.input];
    const step = Math.min(plan.length - 1, Math.max(0, Math.floor(plot.posToVal(clientX - left, "x")) - 1));
    const value = plot.posToVal(Math.min(height, Math.max(0, clientY - top)), "y");
    const [from, was] = this.pen ?? [step, value];
    for (let k = Math.min(from, step); k <= Math.max(from, step); k++) {
      plan[k] = from === step ? value : was + ((value - was) * (k - from)) / (step - from);
    }
    this.pen = [step, value];
    this.ask();
  }

  /** One question at a time; the newest plan is asked about next. */
  async ask() {
    this.isDue = true;
    this.draw();
    if (this.isAsking) return;
    this.isAsking = true;
    while (this.isDue) {
      const { key, plan: columns } = this;
      const plan = columns[0].map((_, k) => columns.map((column) => column[k]));
      this.isDue = false;
      const reply = await this.post("what-if", { topic: this.view.picture.topic, plan });
      if (key === this.key) this.reply = reply ?? { error: "The dashboard did not answer." };
      this.draw();
    }
    this.isAsking = false;
  }

  draw() {
    const { picture, stretch, clock, channel } = this.view;
    const plan = this.plan[this.input];
    // The pad covers the inputs seen so far, and holds still under the pen.
    const seen = extent([...stretch.inputs.u[this.input], ...(this.ranges[this.input] ?? [])]);
    this.ranges[this.input] = seen;
    const padded = seen[0] === seen[1] ? [seen[0] - 1, seen[0] + 1] : widened(...seen, 0.25);
    if (!this.pen) this.yRange = extent([...padded, ...plan]);
    const name = printable(picture.input_names[this.input]);
    const y = [...plan, plan.at(-1)];
    this.sketch.draw({
      x: "steps ahead",
      y: name,
      xSteps: [1, 2, 5, 10, 20, 50, 100, 200, 500],
      yRange: this.yRange,
      paint: () => {},
      lines: [{ label: `plan for ${name}`, colour: "plan", x: y.map((_, k) => k + 1), y, stepped: true, width: 2 }],
    });
    if (!this.reply?.planned) return this.answer.say(printable(this.reply?.error ?? "Draw a plan to see its forecast."));
    const { lead, fan, planned } = this.reply;
    const usual = fan ? [measuredLine(lead, clock, channel), ...fanLines(fan, lead, clock, channel, "forecast", "with no plan")] : [];
    const lines = [...usual, ...fanLines(planned, lead, clock, channel, "plan", "with the plan", "its interval")];
    this.answer.draw({ x: clock, y: channelLabel(picture, channel), lines });
  }
}
