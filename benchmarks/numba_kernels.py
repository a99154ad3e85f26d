"""The kernels' algorithms, written by hand for all cores, as a measure of the limit. No ties or repeats."""

import numba
import numpy as np
from peers import squares

BLOCK = 128


@numba.njit(fastmath=True, cache=True)
def _reference_squares(reference, rows, standardized, out):
    y = reference[rows]
    u, v = (1 / y[:, 0].var(), 1 / y[:, 1].var()) if standardized else (1.0, 1.0)
    pair = 0
    for a in range(len(rows)):
        for b in range(a + 1, len(rows)):
            out[pair] = u * (y[a, 0] - y[b, 0]) ** 2 + v * (y[a, 1] - y[b, 1]) ** 2
            pair += 1


@numba.njit(parallel=True, fastmath=True, cache=True)
def _rsa(orders, places, reference, subsets, standardized, i, j):
    scores, within = np.empty((len(orders), len(subsets))), len(i)
    middle = within * (within - 1) ** 2 / 4
    for block in numba.prange((len(subsets) + BLOCK - 1) // BLOCK):
        in_block = subsets[block * BLOCK : (block + 1) * BLOCK]
        table, dy = np.zeros((orders.shape[1], BLOCK), np.int32), np.empty(within)
        for lane, rows in enumerate(in_block):
            _reference_squares(reference, rows, standardized, dy)
            for pair in range(within):
                below = 0
                for other in range(within):
                    below += dy[other] < dy[pair]
                table[places[rows[i[pair]], rows[j[pair]]], lane] = 2 * below + 1  # its rank, above a flag
        for layer, order in enumerate(orders):
            seen, product = np.zeros(BLOCK, np.int32), np.zeros(BLOCK, np.int32)
            for position in order:
                entries = table[position]
                for lane in range(BLOCK):
                    product[lane] += np.int32(seen[lane] * (entries[lane] >> 1))
                    seen[lane] += entries[lane] & 1
            for lane in range(len(in_block)):
                scores[layer, block * BLOCK + lane] = (product[lane] - middle) * 12 / (within**3 - within)
    return scores


@numba.njit(parallel=True, fastmath=True, cache=True)
def _cka(distances, reference, subsets, standardized, i, j):
    layers, size = distances.shape[2], subsets.shape[1]
    scores = np.empty((len(subsets), layers))
    for block in numba.prange((len(subsets) + BLOCK - 1) // BLOCK):
        dy, means, sums = np.empty(len(i)), np.empty(size), np.empty((size + 2, layers))
        for number in range(block * BLOCK, min((block + 1) * BLOCK, len(subsets))):
            rows, means[:], sums[:], y_squares = subsets[number], 0, 0, 0.0
            _reference_squares(reference, rows, standardized, dy)
            for pair in range(len(i)):
                means[i[pair]] += dy[pair] / size
                means[j[pair]] += dy[pair] / size
            grand = means.mean()
            for pair in range(len(i)):
                a, b = i[pair], j[pair]
                weight, d = dy[pair] - means[a] - means[b] + grand, distances[rows[a], rows[b]]
                y_squares += 2 * weight * dy[pair]
                for layer in range(layers):
                    sums[a, layer] += d[layer]
                    sums[b, layer] += d[layer]
                    sums[size, layer] += d[layer] * weight
                    sums[size + 1, layer] += d[layer] ** 2
            for layer in range(layers):
                total = x_squares = 0.0
                for a in range(size):
                    total += sums[a, layer]
                    x_squares -= 2 / size * sums[a, layer] ** 2
                x_squares += 2 * sums[size + 1, layer] + (total / size) ** 2
                scores[number, layer] = 2 * sums[size, layer] / np.sqrt(x_squares * y_squares)
    return scores.T


def suits(case):
    return not (case.ties or case.repeats) and (case.measure == "CKA" or (case.n <= 100 and case.size <= 50))


def score(case, systems, reference, subsets):
    distances, within, pairs = (
        squares(case, systems),
        np.triu_indices(case.size, 1),
        np.triu_indices(case.n, 1),
    )
    if case.measure == "CKA":
        return _cka(
            np.ascontiguousarray(distances.transpose(1, 2, 0)), reference, subsets, case.standardized, *within
        )
    places = np.zeros((case.n, case.n), np.int32)
    places[pairs] = np.arange(len(pairs[0]))
    orders = np.ascontiguousarray(np.argsort(distances[:, *pairs], axis=1))
    return _rsa(orders, places, reference, subsets, case.standardized, *within)
