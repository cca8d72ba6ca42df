// Small charts. Names only ever enter the page as text nodes or attribute values.

const SVG_TAGS = ["svg", "line", "path", "circle", "text", "title"];
const COLOURS = [[39, 48, 122], [31, 138, 156], [124, 200, 110], [251, 232, 90]];

function make(tag, attributes = {}, ...children) {
  const node = SVG_TAGS.includes(tag) ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

// With enough digits to show differences of the size of `spread`.
function show(value, digits = 4, spread = 0) {
  const more = spread > 0 && value ? Math.max(Math.floor(Math.log10(Math.abs(value) / spread)), 0) : 0;
  const rounded = Number(value.toPrecision(clamp(digits + more, 1, 15))), size = Math.abs(rounded);
  return size && (size < 1e-3 || (size >= 1e6 && more < 3)) ? rounded.toExponential() : String(rounded);
}

function extent(values) {
  let low = Infinity, high = -Infinity;
  for (const value of values) [low, high] = [Math.min(low, value), Math.max(high, value)];
  return [low, high];
}

function padded([low, high]) {
  const margin = high - low > 1e-13 * Math.abs(high) ? 0.05 * (high - low) : 0.05 * Math.abs(high) || 1;
  return [low - margin, high + margin];
}

function ticks([low, high], count) {
  const rough = (high - low) / Math.max(count, 3.4), power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((factor) => factor * power >= 0.8 * rough), first = Math.ceil(low / step);
  return Array.from({ length: Math.floor(high / step) - first + 1 }, (_, k) => [(first + k) * step, show((first + k) * step, 2, step)]);
}

// Draws y against x into a figure that is on the page: as a curve, as dots, or over labels.
function plot(figure, x, y, { caption, xTitle, labels, dots, guide, now, xRange, yRange, aspect = 0.62 }) {
  // Labels that do not fit side by side stand upright.
  const width = figure.clientWidth || 240, longest = Math.max(0, ...(labels ?? []).map((label) => String(label).length));
  const upright = labels && labels.length * longest * 6.5 > width - 50 ? 6 * Math.min(longest, 9) : 0;
  const height = Math.round(clamp(width * aspect, 110, 300)) + upright;
  xRange = labels ? [-0.5, labels.length - 0.5] : padded(xRange ?? extent(x));
  yRange = padded(yRange ?? extent(y));
  const yTicks = ticks(yRange, (height - upright) / 45), left = 8 + 6.5 * Math.max(2, ...yTicks.map(([, text]) => text.length)), bottom = height - upright - (xTitle ? 34 : 18);
  const px = (value) => left + ((value - xRange[0]) / (xRange[1] - xRange[0])) * (width - left - 10);
  const py = (value) => bottom - ((value - yRange[0]) / (yRange[1] - yRange[0])) * (bottom - 6);
  const every = Math.ceil(((labels?.length ?? 1) * 9) / (width - left));
  const xTicks = labels ? labels.map((label, k) => [k, String(label).slice(0, upright ? 10 : undefined)]).filter(([k]) => k % every === 0) : ticks(xRange, (width - left) / 75);
  const line = (kind, x1, y1, x2, y2) => make("line", { class: kind, x1, y1, x2, y2 });
  const svg = make("svg", { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": caption });
  for (const [at, text] of yTicks) svg.append(line("grid", left, py(at), width - 10, py(at)), make("text", { x: left - 5, y: py(at) + 4, "text-anchor": "end" }, text));
  for (const [at, text] of xTicks) {
    const place = upright ? { transform: `translate(${px(at) + 4} ${bottom + 4}) rotate(-90)`, "text-anchor": "end" } : { x: px(at), y: bottom + 13, "text-anchor": "middle" };
    svg.append(line("grid", px(at), 6, px(at), bottom), make("text", place, text));
  }
  if (xTitle) svg.append(make("text", { x: (left + width) / 2, y: height - 4, "text-anchor": "middle" }, xTitle));
  if (guide) svg.append(line("guide", px(xRange[0]), py(guide(xRange[0])), px(xRange[1]), py(guide(xRange[1]))));
  if (dots || labels)
    y.forEach((value, k) => svg.append(make("circle", { cx: px(x[k]), cy: py(value), r: labels ? 4 : 2.6, opacity: labels ? 1 : 0.5 }, make("title", {}, `${labels ? labels[k] : show(x[k])}: ${show(value)}`))));
  else svg.append(make("path", { class: "curve", d: Array.from(y, (value, k) => `${k ? "L" : "M"}${px(x[k]).toFixed(1)},${py(value).toFixed(1)}`).join("") }));
  if (now) svg.append(make("circle", { class: "now", cx: px(now[0]), cy: py(now[1]), r: 5 }));
  figure.replaceChildren(make("figcaption", { title: caption }, caption), svg);
}

// Puts one figure for each item into a container, and then draws them, once they know their width.
function panels(container, items, draw) {
  const figures = items.map(() => make("figure"));
  container.replaceChildren(...figures);
  items.forEach((item, k) => draw(figures[k], item));
}

// Each row is a name, then for each kind a share with its bounds.
function bars(container, rows, kinds) {
  const top = Math.max(0.01, ...rows.flatMap((row) => row.slice(1))), percent = (share) => `${(100 * share) / top}%`;
  container.replaceChildren(...rows.flatMap(([name, ...values]) => {
    const parts = kinds.map((kind, k) => [kind, ...values.slice(3 * k, 3 * k + 3)]);
    const tracks = parts.map(([kind, share, low, high]) =>
      make("div", { class: "track", title: `${share} (${low} to ${high})` }, make("div", { class: kind, style: `width:${percent(share)}` }),
        make("div", { class: "whisker", style: `left:${percent(low)};width:${percent(high - low)}` })));
    return [make("div", {}, name), make("div", {}, ...tracks), make("div", { class: "number" }, parts.map(([, share]) => share.toFixed(3)).join(" / "))];
  }));
}

// A field with one long axis is a curve, or several. Any other is an image whose rows follow its first axis.
function drawField(figure, values, shape, caption, range) {
  const sizes = shape.filter((size) => size > 1), [low, high] = range ?? extent(values);
  if (sizes.length < 2) return plot(figure, Array.from(values, (_, k) => k), values, { caption, yRange: range, xTitle: "point", aspect: 0.4 });
  // A short last axis holds components, which stand one below the other.
  const parts = sizes.at(-1) <= 3 ? sizes.pop() : 1, rows = sizes.length > 1 ? sizes[0] : 1, columns = values.length / parts / rows;
  const canvas = make("canvas", { width: columns, height: rows * parts, role: "img", "aria-label": caption, style: `aspect-ratio:${clamp(columns / rows / parts, 0.8, 5)}` });
  const context = canvas.getContext("2d"), image = context.createImageData(columns, rows * parts);
  values.forEach((value, k) => {
    const place = clamp((3 * (value - low)) / (high - low || 1), 0, 2.999), from = COLOURS[Math.floor(place)], to = COLOURS[Math.floor(place) + 1];
    image.data.set([...from.map((part, channel) => part + (place % 1) * (to[channel] - part)), 255], 4 * ((k % parts) * rows * columns + Math.floor(k / parts)));
  });
  context.putImageData(image, 0, 0);
  figure.replaceChildren(make("figcaption", { title: caption }, caption), canvas, make("div", { class: "scale" }, ...[low, high].map((end) => make("span", {}, show(end, 3, high - low)))));
}
