// Sums over the columns for every pair of rows. Each pair adds its terms in the order of the columns and
// with no fused multiply-add, so equal distances stay equal, and all instruction sets give the same bits.
#include "request.h"

namespace {

constexpr int ROWS = 4, VECTORS = 2, PANEL = VECTORS * LANES;  // of a tile of pairs

struct Sides {
  const double *x, *z, *weights;  // [n, d], [n, d] or null, and [d] or null
  Int n, d;
};

// Rows `first` onwards, transposed so that each column is whole vectors.
void fill_panel(const double* x, Int n, Int d, Int first, Reals& panel) {
  const double* rows[PANEL];
  for (Int j = 0; j < PANEL; ++j) rows[j] = x + std::min(first + j, n - 1) * d;
  auto* to = reinterpret_cast<double*>(panel.data());
  for (Int c = 0; c < d; ++c)
#pragma GCC unroll 16
    for (int j = 0; j < PANEL; ++j) *to++ = rows[j][c];
}

// The pairs (i, j) with i < j, for j from `start` to `stop`.
template <class Term>
void sum_pairs(Sides sides, Int start, Int stop, Reals& xs, Reals& zs, double* to, Term term) {
  auto [x, z, weights, n, d] = sides;
  for (Int first = start; first < stop; first += PANEL) {
    Int end = std::min(first + PANEL, stop);
    fill_panel(x, n, d, first, xs);
    if (z) fill_panel(z, n, d, first, zs);
    for (Int top = 0; top < end - 1; top += ROWS) {
      Real sums[ROWS][VECTORS] = {};
      Int rows[ROWS];
      for (int r = 0; r < ROWS; ++r) rows[r] = std::min(top + r, n - 1) * d;
      for (Int c = 0; c < d; ++c)
#pragma GCC unroll 4
        for (int r = 0; r < ROWS; ++r)
#pragma GCC unroll 2
          for (int v = 0; v < VECTORS; ++v) sums[r][v] += term(rows[r] + c, c * VECTORS + v, c);
      double tile[ROWS][PANEL];
      std::memcpy(tile, sums, sizeof tile);
      for (Int i = top; i < std::min(top + ROWS, end - 1); ++i)
        for (Int j = std::max(first, i + 1); j < end; ++j)
          to[i * (2 * n - i - 3) / 2 + j - 1] = tile[i - top][j - first];
    }
  }
}

void sum_term(const char* name, Sides sides, Int start, Int stop, Reals& x_panel, Reals& z_panel,
              double* to) {
  auto sum = [&](auto term) { sum_pairs(sides, start, stop, x_panel, z_panel, to, term); };
  const double *x = sides.x, *z = sides.z, *w = sides.weights;
  const Real *xs = x_panel.data(), *zs = z_panel.data();
  if (is(name, "product")) return sum([=](Int i, Int j, Int) { return x[i] * xs[j]; });
  if (is(name, "crossed")) return sum([=](Int i, Int j, Int) { return (x[i] - xs[j]) * (z[i] - zs[j]); });
  if (is(name, "absolute") && w) return sum([=](Int i, Int j, Int c) { return abs(x[i] - xs[j]) * w[c]; });
  if (is(name, "absolute")) return sum([=](Int i, Int j, Int) { return abs(x[i] - xs[j]); });
  if (w) return sum([=](Int i, Int j, Int c) { return (x[i] - xs[j]) * (x[i] - xs[j]) * w[c]; });
  sum([=](Int i, Int j, Int) { return (x[i] - xs[j]) * (x[i] - xs[j]); });
}

}  // namespace

// For `count` items of [n, d], to [count, pairs].
EXPORTED int rsajax_pair_sums(const char* term, const double* x, const double* z, const double* weights,
                              Int count, Int n, Int d, Int start, Int stop, double* to) try {
  Reals xs(d * VECTORS), zs(z ? d * VECTORS : 0);
  for (Int k = 0; k < count; ++k) {
    Sides sides{x + k * n * d, z ? z + k * n * d : nullptr, weights ? weights + k * d : nullptr, n, d};
    sum_term(term, sides, start, stop, xs, zs, to + k * pair_count(n));
  }
  return 0;
} catch (const std::bad_alloc&) {
  return -1;
}
