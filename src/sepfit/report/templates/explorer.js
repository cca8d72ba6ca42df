// The sliders, and what follows them.

const SLICES = 6, SLICE_POINTS = 25;
const byId = (id) => document.getElementById(id);
const average = (values) => values.reduce((sum, value) => sum + value) / values.length;

class Explorer {
  constructor(data, evaluator, choose) {
    Object.assign(this, { data, evaluator, output: 0, x: data.inputs.map((item) => item.start) });
    this.controls = data.inputs.map((item, input) => this.control(item, input));
    const names = data.shape ? ["least", "mean", "greatest"] : data.outputs.map((item) => item.name);
    this.cards = names.map((name, k) => {
      const { rmse } = data.outputs[data.shape ? 0 : k];
      const card = make("div", {}, name, make("output", { "data-output": name }), make("small", {}, rmse == null ? "" : `± ${show(rmse, 2)}`));
      card.onclick = () => choose(data.shape ? 0 : k);
      return card;
    });
    byId("predictions").append(...this.cards);
    byId("all").onchange = () => this.update();
    byId("all-label").hidden = data.inputs.length <= SLICES;
    byId("reset").onclick = () => {
      this.controls.forEach((control, input) => control.set(data.inputs[input].start));
      this.update();
    };
  }

  control({ name, low, high, start, labels, logarithmic }, input) {
    const { evaluator } = this, about = { "aria-label": name, "data-input": name };
    const menu = labels.length ? make("select", about, ...labels.map((label, k) => make("option", { value: k }, String(label)))) : null;
    const box = menu ?? make("input", { type: "number", step: "any", ...about });
    // A logarithmic input slides evenly in its reference coordinate.
    const slider = make("input", { type: "range", step: "any", min: logarithmic ? -1 : low, max: logarithmic ? 1 : high, ...about });
    const set = (value, source) => {
      this.x[input] = value;
      if (source !== box) box.value = value;
      if (source !== slider) slider.value = logarithmic ? evaluator.reference(input, value) : value;
    };
    const tidy = (value) => {
      const unit = 10 ** Math.floor(Math.log10((logarithmic ? Math.abs(value) : high - low) / 500 || 1));
      return clamp(Number((Math.round(value / unit) * unit).toPrecision(15)), low, high);
    };
    slider.oninput = () => {
      set(tidy(logarithmic ? evaluator.fromReference(input, slider.valueAsNumber) : slider.valueAsNumber), slider);
      this.update();
    };
    box.oninput = () => {
      if (box.value !== "" && Number.isFinite(Number(box.value))) set(Number(box.value), box);
      this.update();
    };
    const row = make("div", { class: "control" }, make("span", {}, name), box, ...(menu || low === high ? [] : [slider]));
    const reset = (value) => set(menu ? value : tidy(value));
    reset(start);
    return { row, set: reset };
  }

  // With many inputs, those that matter most to the output come first.
  select(output) {
    const { inputs, outputs } = this.data, ranks = (outputs[output].sobol ?? []).map(([name]) => ` + ${name} + `);
    const rank = (input) => ranks.findIndex((names) => names.includes(` + ${inputs[input].name} + `));
    this.output = output;
    this.order = inputs.map((_, input) => input).sort((a, b) => rank(a) - rank(b));
    byId("controls").replaceChildren(...(inputs.length > 12 ? this.order : [...inputs.keys()]).map((input) => this.controls[input].row));
    this.cards.forEach((card, k) => card.classList.toggle("chosen", !this.data.shape && k === output));
    this.update();
  }

  update() {
    const { data, evaluator, x } = this, field = data.shape && evaluator.fieldAt(x);
    const values = field ? [extent(field)[0], average(field), extent(field)[1]] : evaluator.outputs(x);
    values.forEach((value, k) => {
      const shown = this.cards[k].querySelector("output");
      shown.textContent = show(value, 6, data.outputs[field ? 0 : k].std);
      shown.dataset.value = value;
    });
    const outside = data.inputs.filter((_, input) => Math.abs(evaluator.reference(input, x[input])) > 1.004);
    byId("outside").hidden = !outside.length;
    byId("outside").textContent = `Outside the fitted range, where no run backs the model: ${outside.map((item) => item.name).join(", ")}`;
    cancelAnimationFrame(this.frame);
    this.frame = requestAnimationFrame(() => this.draw(field, field ? values[1] : values[this.output]));
  }

  draw(field, now) {
    const { data, evaluator, x, output } = this;
    if (field) panels(byId("field"), [field], (figure) => drawField(figure, field, data.shape, data.outputs[0].name));
    const varying = this.order.filter((input) => data.inputs[input].low < data.inputs[input].high);
    const slices = varying.slice(0, byId("all").checked ? undefined : SLICES).map((input) => {
      const { labels } = data.inputs[input];
      const grid = labels.length ? [...labels.keys()] : Array.from({ length: SLICE_POINTS }, (_, k) => evaluator.fromReference(input, (2 * k) / (SLICE_POINTS - 1) - 1));
      const points = grid.map((value) => x.map((own, other) => (other === input ? value : own)));
      return { input, grid, values: points.map((point) => (field ? average(evaluator.fieldAt(point)) : evaluator.outputs(point, output)[output])) };
    });
    const yRange = extent([now, ...slices.flatMap((slice) => slice.values)]);
    panels(byId("slices"), slices, (figure, { input, grid, values }) => {
      const { name, labels } = data.inputs[input], caption = `${field ? "mean" : data.outputs[output].name} by ${name}`;
      plot(figure, grid, values, { caption, labels: labels.length ? labels : null, now: [x[input], now], yRange });
    });
  }
}
