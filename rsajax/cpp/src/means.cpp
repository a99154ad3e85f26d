// Each category's mean under each weighting of its tokens. A mean adds its tokens in their order, so it has
// the same bits however the weightings are batched.
#include "request.h"

namespace {

constexpr int DRAWS = 4, VECTORS = LANES == 8 ? 4 : 2, PANEL = VECTORS * LANES;  // of a tile of means

// Columns `first` onwards of some rows, as whole vectors.
void fill_panel(const double* x, Int d, const Int* rows, Int count, Int first, Reals& panel) {
  for (Int t = 0; t < count; ++t) {
    const double* from = x + rows[t] * d + first;
    if (first + PANEL <= d) {
      std::memcpy(&panel[t * VECTORS], from, PANEL * sizeof(double));
    } else {
      std::memcpy(&panel[t * VECTORS], from, (d - first) * sizeof(double));
    }
  }
}

}  // namespace

// Of finite x [tokens, d]. Category k has the `rows` and the columns of `weights` [draws, starts[n]] from
// starts[k] to starts[k + 1]. Those from `start` to `stop` are written to [draws, n, d].
EXPORTED int rsajax_means(const double* x, Int d, const Int* rows, const Int* starts, Int n,
                          const double* weights, Int draws, Int start, Int stop, double* to) try {
  for (Int k = start; k < stop; ++k) {
    Int count = starts[k + 1] - starts[k];
    auto weights_of = [&](Int draw) { return weights + std::min(draw, draws - 1) * starts[n] + starts[k]; };
    std::vector<double> totals(draws);
    for (Int draw = 0; draw < draws; ++draw)
      for (Int t = 0; t < count; ++t) totals[draw] += weights_of(draw)[t];
    Reals panel(count * VECTORS);
    for (Int first = 0; first < d; first += PANEL) {
      fill_panel(x, d, rows + starts[k], count, first, panel);
      Real least[VECTORS], greatest[VECTORS];  // a mean is held between them, so a constant stays constant
      for (int v = 0; v < VECTORS; ++v) {
        least[v] = greatest[v] = panel[v];
        for (Int t = 1; t < count; ++t) {
          least[v] = min(least[v], panel[t * VECTORS + v]);
          greatest[v] = max(greatest[v], panel[t * VECTORS + v]);
        }
      }
      for (Int top = 0; top < draws; top += DRAWS) {
        Real sums[DRAWS][VECTORS] = {};
        const double* draw_weights[DRAWS];
        for (int r = 0; r < DRAWS; ++r) draw_weights[r] = weights_of(top + r);
        for (Int t = 0; t < count; ++t)
#pragma GCC unroll 4
          for (int r = 0; r < DRAWS; ++r)
#pragma GCC unroll 4
            for (int v = 0; v < VECTORS; ++v) sums[r][v] += draw_weights[r][t] * panel[t * VECTORS + v];
        Real tile[DRAWS][VECTORS];
        std::memcpy(tile, sums, sizeof tile);
        for (Int draw = top; draw < std::min(top + DRAWS, draws); ++draw)
          for (Int v = 0, column = first; v < VECTORS && column < d; ++v, column += LANES) {
            Real mean = min(greatest[v], max(least[v], tile[draw - top][v] / totals[draw]));  // 0/0 stays NaN
            store(to + (draw * n + k) * d + column, mean, d - column);
          }
      }
    }
  }
  return 0;
} catch (const std::bad_alloc&) {
  return -1;
}
