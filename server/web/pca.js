// The first two principal components of some vectors, by power iteration.

const ITERATIONS = 60;

/** @typedef {{width: number, rows: {columns: number[], values: number[]}[]}} Matrix */

/**
 * Leaves are names rather than quantities, so each gets a column of its own. Distances then follow
 * the number of trees in which two points differ.
 * @param {number[][]} vectors
 * @returns {Matrix}
 */
function encodeLeaves(vectors) {
  let width = 0;
  const values = vectors[0].map(() => 1);
  /** @type {Map<number, number>[]} */
  const trees = vectors[0].map(() => new Map());
  const rows = vectors.map(leaves => ({values, columns: leaves.map((leaf, tree) => {
    if (!trees[tree].has(leaf)) {
      trees[tree].set(leaf, width++);
    }
    return Number(trees[tree].get(leaf));
  })}));
  return {width, rows};
}

/**
 * Differences from the first row, so that a large offset costs no precision.
 * @param {number[][]} vectors
 * @returns {Matrix}
 */
function encodeDense(vectors) {
  const columns = [...vectors[0].keys()];
  const rows = vectors.map(row => ({columns, values: row.map((x, at) => x - vectors[0][at])}));
  return {width: columns.length, rows};
}

/** @type {(a: ArrayLike<number>, b: ArrayLike<number>) => number} */
function dot(a, b) {
  let sum = 0;
  for (let at = 0; at < a.length; at++) {
    sum += a[at] * b[at];
  }
  return sum;
}

/**
 * The sum of the rows under these weights.
 * @param {Matrix} matrix
 * @param {number[]} weights
 */
function combineRows(matrix, weights) {
  const sum = new Float64Array(matrix.width);
  matrix.rows.forEach(({columns, values}, row) => {
    for (let at = 0; at < values.length; at++) {
      sum[columns[at]] += weights[row] * values[at];
    }
  });
  return sum;
}

/**
 * @param {Matrix} matrix
 * @param {Float64Array} direction
 */
function multiply(matrix, direction) {
  return matrix.rows.map(({columns, values}) => {
    let sum = 0;
    for (let at = 0; at < values.length; at++) {
      sum += values[at] * direction[columns[at]];
    }
    return sum;
  });
}

/**
 * @param {number[]} vector
 * @param {number[][]} units what to take out of it first
 */
function orthonormalise(vector, units) {
  for (const unit of units) {
    const along = dot(vector, unit);
    vector = vector.map((x, at) => x - along * unit[at]);
  }
  const length = Math.sqrt(dot(vector, vector));
  return {length, unit: vector.map(x => length > 0 ? x / length : 0)};
}

/**
 * @param {number[][]} vectors at least one
 * @param {boolean} areLeaves
 * @returns {{axes: number[][], share: number}} coordinates, and their share of the variance
 */
export function project(vectors, areLeaves) {
  const matrix = areLeaves ? encodeLeaves(vectors) : encodeDense(vectors);
  // Keeping the coordinates orthogonal to a constant centres the data without filling it in.
  const found = [vectors.map(() => vectors.length ** -0.5)];
  const centre = combineRows(matrix, found[0]);
  const total = matrix.rows.reduce((sum, row) => sum + dot(row.values, row.values), 0) -
    dot(centre, centre);
  const axes = [1, 2].map(seed => {
    let axis = orthonormalise(vectors.map((_, at) => Math.sin(seed * (at + 1) ** 2)), found);
    for (let step = 0; step < ITERATIONS; step++) {
      axis = orthonormalise(multiply(matrix, combineRows(matrix, axis.unit)), found);
      if (axis.length < 1e-9 * total) {
        return vectors.map(() => 0); // only rounding is left
      }
    }
    found.push(axis.unit);
    return axis.unit.map(x => x * Math.sqrt(axis.length));
  });
  return {axes, share: total > 0 ? (dot(axes[0], axes[0]) + dot(axes[1], axes[1])) / total : 1};
}
