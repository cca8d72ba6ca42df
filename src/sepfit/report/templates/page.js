// Fills the page for the output that is chosen.

const data = JSON.parse(byId("data").textContent);
const remark = (text) => make("p", { class: "hint", style: "grid-column:1/-1" }, text);
let explorer;

function drawValidation({ name, parity }) {
  if (!parity) return byId("parity").replaceChildren(remark("This model does not hold its runs. Fit it again to see them here."));
  const [truth, predicted] = parity, range = extent([...truth, ...predicted]), errors = predicted.map((value, k) => value - truth[k]);
  const subject = data.shape ? `${name} at some points, within its modes` : name;
  plot(byId("parity"), truth, predicted, { caption: `${subject}: predicted`, xTitle: "simulated", dots: true, guide: (value) => value, xRange: range, yRange: range, aspect: 0.5 });
  plot(byId("residuals"), predicted, errors, { caption: "predicted − simulated", xTitle: "predicted", dots: true, guide: () => 0, yRange: extent([0, ...errors]), aspect: 0.5 });
}

function drawSensitivity({ name, sobol, pairs, effects, maps, method }) {
  if (!sobol) return byId("sobol").replaceChildren(remark(data.refusal));
  bars(byId("sobol"), sobol, ["first", "total"]);
  bars(byId("pairs"), pairs, ["total"]);
  if (!pairs.length) byId("pairs").append(remark("No pair of inputs interacts to speak of."));
  byId("sobol-hint").textContent = `Sobol indices of ${name}, by ${method}. The lines are 95% intervals, given the fit's error.`;
  panels(byId("maps"), maps ?? [], (figure, [input, values]) => drawField(figure, values, data.shape, `Total share of ${input}`, [0, 1]));
  byId("effects-title").textContent = !effects.length ? "" : data.shape ? "Main effects: how far each input moves the mean field (RMS)" : `Main effects: how each input moves the mean of ${name}`;
  const yRange = extent([0, ...effects.flatMap((effect) => effect[2])]);
  panels(byId("effects"), effects, (figure, [input, values, changes]) => {
    const { name: caption, labels } = data.inputs[input];
    plot(figure, values, changes, { caption, labels: labels.length ? labels : null, guide: () => 0, yRange, aspect: 0.55 });
  });
}

function choose(output) {
  byId("output").value = output;
  document.querySelectorAll("#verdicts tbody tr").forEach((row, k) => {
    row.classList.toggle("chosen", k === output && data.outputs.length > 1);
    row.onclick = () => choose(k);
  });
  document.querySelectorAll("[data-notes]").forEach((list, k) => (list.hidden = k !== output));
  drawValidation(data.outputs[output]);
  drawSensitivity(data.outputs[output]);
  explorer?.select(output);
}

const chooseAgain = () => choose(Number(byId("output").value));
let drawnWidth = innerWidth;
byId("output").append(...data.outputs.map(({ name }, k) => make("option", { value: k }, name)));
byId("output").onchange = chooseAgain;
addEventListener("resize", () => {
  if (innerWidth !== drawnWidth) chooseAgain();
  drawnWidth = innerWidth;
});
choose(0);
readNumbers(byId("numbers").textContent).then((numbers) => {
  explorer = new Explorer(data, new Evaluator(data.model, numbers), choose);
  explorer.select(Number(byId("output").value));
});
