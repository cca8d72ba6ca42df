// Evaluates the lowered form of sepfit.exporters.program at one point.

const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

async function readNumbers(text) {
  const binary = atob(text), packed = new Uint8Array(binary.length);
  for (let k = 0; k < binary.length; k++) packed[k] = binary.charCodeAt(k);
  const stream = new Blob([packed]).stream().pipeThrough(new DecompressionStream("deflate"));
  const planes = new Uint8Array(await new Response(stream).arrayBuffer());
  const bytes = new Uint8Array(planes.length), count = planes.length / 8;
  for (let plane = 0; plane < 8; plane++)
    for (let k = 0; k < count; k++) bytes[8 * k + plane] = planes[plane * count + k];
  return new Float64Array(bytes.buffer);
}

class Evaluator {
  constructor(model, numbers) {
    Object.assign(this, model, { numbers });
  }

  reference(input, value) {
    const [centre, gain, logarithmic, low, high, origin] = this.inputs[input].map;
    const inside = clamp(value - origin, low, high);
    return ((logarithmic ? Math.log(inside) + (value - origin - inside) / inside : value) - centre) * gain;
  }

  fromReference(input, t) {
    const [centre, gain, logarithmic, , , origin] = this.inputs[input].map;
    return logarithmic ? origin + Math.exp(centre + t / gain) : centre + t / gain;
  }

  table({ degree, size, edges, pieces }, t) {
    const inside = clamp(t, -1, 1), polynomials = new Float64Array(degree + 1);
    let piece = 0;
    while (piece + 2 < edges.length && inside >= edges[piece + 1]) piece++;
    const half = (edges[piece + 1] - edges[piece]) / 2, local = pieces ? (inside - edges[piece]) / half - 1 : inside;
    const beyond = (2 * Math.tanh((t - inside) / 2)) / half;
    for (let k = 0, older = local, value = 1; k <= degree; k++) {
      polynomials[k] = value + k * k * (k % 2 ? 1 : local) * beyond;
      [older, value] = [value, 2 * local * value - older];
    }
    if (!pieces) return polynomials;
    const values = new Float64Array(size);
    for (let row = 0, at = pieces.at + piece * pieces.band * (degree + 1); row < pieces.band; row++)
      for (let k = 0; k <= degree; k++) values[pieces.firsts[piece] + row] += this.numbers[at++] * polynomials[k];
    return values;
  }

  chain({ widths, steps }, tableAt) {
    const numbers = this.numbers;
    let state = Float64Array.of(1);
    for (let position = 0; position < steps.length; position++) {
      const following = new Float64Array(widths[position]);
      for (const [table, size, rowsAt, columnsAt, start] of steps[position]) {
        const values = tableAt(table), rows = this.patterns[rowsAt], columns = this.patterns[columnsAt];
        for (let entry = 0, at = start; entry < rows.length; entry++) {
          let value = 0;
          for (let k = 0; k < size; k++) value += numbers[at++] * values[k];
          following[columns[entry]] += state[rows[entry]] * value;
        }
      }
      state = following;
    }
    return state[0];
  }

  // The outputs, or a field's coefficients. With `only`, just that one is right.
  outputs(x, only) {
    const t = x.map((value, input) => this.reference(input, value)), tables = [], sums = this.offsets.map(() => 0);
    const tableAt = (k) => (tables[k] ??= this.table(this.tables[k], t[this.tables[k].input]));
    for (const chain of this.chains) {
      if (only !== undefined && !chain.weights.some(([output]) => output === only)) continue;
      const value = this.chain(chain, tableAt);
      for (const [output, weight] of chain.weights) sums[output] += weight * value;
    }
    return this.transforms.map(({ sign, origin, ceiling, floor, limits }, output) => {
      let value = sums[output] + this.offsets[output];
      if (sign) value = origin + sign * Math.exp(Math.min(value, ceiling ?? Infinity));
      return Math.max(limits ? clamp(value, ...limits) : value, floor ?? -Infinity);
    });
  }

  fieldAt(x) {
    const { at, size } = this.field, values = this.numbers.slice(at, at + size);
    this.outputs(x).forEach((weight, mode) => {
      for (let k = 0, start = at + (mode + 1) * size; k < size; k++) values[k] += weight * this.numbers[start + k];
    });
    return values;
  }
}
