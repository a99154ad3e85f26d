// Scores of subsets from the distances that a study's page carries, by the engine's own definitions.
"use strict";
const scoring = (data) => {
  const sum = (values) => values.reduce((a, b) => a + b, 0);
  const mean = (values) => sum(values) / values.length;
  const dot = (a, b) => {
    let total = 0;
    for (let k = 0; k < a.length; k++) total += a[k] * b[k];
    return total;
  };
  const cosine = (a, b) => dot(a, b) / Math.sqrt(dot(a, a) * dot(b, b));
  const range = (count) => [...Array(count).keys()];
  const pairsOf = (rows) => rows.flatMap((i, k) => rows.slice(k + 1).map((j) => [i, j]));
  const centred = (values) => {
    const shifted = values.map((value) => value - values[0]), middle = mean(shifted);
    return shifted.map((value) => value - middle);
  };
  const ranks = (values) => {
    const first = new Map(), last = new Map();
    Float64Array.from(values).sort().forEach((value, k) => last.set(value, k) && (first.has(value) || first.set(value, k)));
    return values.map((value) => (Number.isNaN(value) ? NaN : first.get(value) + last.get(value)));
  };
  const tau = (a, b) => {
    const varies = dot(centred(a), centred(a)) > 0 && dot(centred(b), centred(b)) > 0;
    return varies ? mean(pairsOf(range(a.length)).map(([i, j]) => Math.sign(a[i] - a[j]) * Math.sign(b[i] - b[j]))) : NaN;
  };
  const square = (values, n) => {
    const matrix = range(n).map(() => Array(n).fill(0));
    pairsOf(range(n)).forEach(([i, j], k) => (matrix[i][j] = matrix[j][i] = values[k]));
    return matrix;
  };

  // The centred inner products, from squared distances. Debiased, they are U-centred, off the diagonal.
  function gram(squares, n, debiased = 0) {
    const matrix = square(squares, n), effects = matrix.map((row) => sum(row) / (n - 2 * debiased)), grand = sum(effects) / (n - debiased);
    const rounding = 1e-14 * Math.max(...squares), kept = (value) => (Math.abs(value) <= rounding ? 0 : value);
    return matrix.map((row, i) => row.map((value, j) => (debiased && i === j ? 0 : kept(effects[i] + effects[j] - grand - value) / 2)));
  }

  // Turns pairs of columns until all are orthogonal (one-sided Jacobi). Their lengths are then the singular values.
  function orthogonal(columns) {
    const negligible = 1e-15 * sum(columns.map((column) => dot(column, column))), pairs = pairsOf(columns);
    for (let sweep = 0, turned = true; turned && sweep < 30; sweep++) {
      turned = false;
      for (const [a, b] of pairs) {
        const product = dot(a, b);
        if (!(Math.abs(product) > negligible)) continue;
        const angle = Math.atan2(2 * product, dot(a, a) - dot(b, b)) / 2, cos = Math.cos(angle), sin = Math.sin(angle);
        for (let k = 0; k < a.length; k++) {
          const value = a[k];
          (a[k] = cos * value + sin * b[k]), (b[k] = cos * b[k] - sin * value);
        }
        turned = true;
      }
    }
    return columns;
  }

  // Classical scaling, as columns of length 1 in all. The shift keeps negative eigenvalues apart, to be dropped.
  function shape(squares, n, rank) {
    const matrix = gram(squares, n), shift = 2 * Math.sqrt(dot(matrix.flat(), matrix.flat()));
    const columns = orthogonal(matrix.map((row, i) => row.map((value, j) => value / shift + (i === j))))
      .map((column) => [Math.sqrt(dot(column, column)) - 1, column])
      .filter(([variance]) => variance > 1e-13)
      .sort(([a], [b]) => b - a)
      .slice(0, rank ?? n);
    const total = sum(columns.map(([variance]) => variance));
    return columns.map(([variance, column]) => column.map((value) => (value * Math.sqrt(variance / total)) / (variance + 1)));
  }

  function procrustes(x, y) {
    const [narrow, wide] = x.length < y.length ? [x, y] : [y, x];
    return narrow.length ? sum(orthogonal(narrow.map((a) => Float64Array.from(wide, (b) => dot(a, b)))).map((column) => Math.sqrt(dot(column, column)))) : NaN;
  }

  // How each statistic prepares a side and compares two; and how it allows for chance, if that is not 0.
  const same = (values) => values;
  const STATISTICS = {
    spearman: { prepare: (values) => centred(ranks(values)), compare: cosine },
    pearson: { prepare: centred, compare: cosine },
    "tau-a": { prepare: same, compare: tau },
    cosine: { prepare: same, compare: cosine, debiased: () => "pearson" },
    "debiased cka": { prepare: (squares, n) => (n > 3 ? gram(squares, n, 1).flat() : [NaN]), compare: cosine },
    cka: {
      prepare: (squares, n) => gram(squares, n).flat(),
      compare: cosine,
      debiased: (n) => n > 3 && "debiased cka",
      shuffled: (matrix, order) => order.flatMap((i) => order.map((j) => matrix[i * order.length + j])),
    },
    procrustes: {
      prepare: (squares, n, rank) => (n > (rank ?? 0) ? shape(squares, n, rank) : []),
      compare: procrustes,
      shuffled: (columns, order) => columns.map((column) => order.map((i) => column[i])),
    },
  };

  function distances(side, n, rows) {
    const values = data.vectors[side.vector], pairs = pairsOf(rows);
    if (!side.kind.startsWith("points")) return pairs.map(([i, j]) => values[(i * (2 * n - i - 3)) / 2 + j - 1] ?? NaN);
    const width = values.length / n, at = (row, column) => values[row * width + column];
    const spreads = range(width).map((column) => mean(centred(rows.map((row) => at(row, column))).map((offset) => offset ** 2)));
    // Rounded, so that distances which are equal on a grid still tie.
    const squares = pairs.map(([i, j]) => +sum(spreads.map((spread, k) => (spread ? (at(i, k) - at(j, k)) ** 2 / spread : 0))).toPrecision(13));
    return side.kind.endsWith("sqeuclidean") ? squares : squares.map(Math.sqrt);
  }

  // For each wanted system, its score and its score above chance, as means over the references.
  return (group, measure, rows, wanted) => {
    const [systems, references] = group.sides[measure.name], n = rows.length;
    const statistic = STATISTICS[measure.statistic], debiased = STATISTICS[statistic.debiased?.(n)];
    const read = (side) => {
      const values = distances(side, group.labels.length, rows);
      return [statistic.prepare(values, n, measure.rank), debiased?.prepare(values, n)];
    };
    const shuffles = (y) => data.orders.map((order) => statistic.shuffled(y, order.filter((k) => k < n)));
    const others = references.map(read).map(([y, centredY]) => [y, centredY, statistic.shuffled && !debiased && shuffles(y)]);
    return wanted.map((k) => {
      const [x, centredX] = read(systems[k]);
      const both = others.map(([y, centredY, shuffled]) => {
        const score = statistic.compare(x, y);
        if (debiased) return [score, debiased.compare(centredX, centredY) || 0 * score];
        const chance = shuffled ? mean(shuffled.map((other) => statistic.compare(x, other))) : 0;
        return [score, 1 - chance > 1e-6 ? (score - chance) / (1 - chance) : NaN];
      });
      return { score: mean(both.map(([score]) => score)), above: mean(both.map(([, above]) => above)) };
    });
  };
};
