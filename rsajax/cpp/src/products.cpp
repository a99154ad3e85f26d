// The plain sum of two sides' products over pairs. Under label permutations most scores are only that,
// once each side has been prepared as a whole.
//
// It is a matrix product of the layers' pairs with the reference's in many orders. The reference is a square
// [n, n], so that a condition's pairs all lie in one row of it. A short panel of them is gathered at a time.
#include "request.h"
#include "several.h"

namespace {

class Products : public Scorer {
 public:
  explicit Products(const Request& asked) : request(asked), n(asked.n), layers(asked.layers.count) {}

  bool score(const std::int32_t* rows, Int count, Scores scores) override {
    in_steps<FILLS_THE_REGISTERS>((count + LANES - 1) / LANES, [&](Int vector, auto step) {
      Int first = vector * LANES;
      score_orders<step>(rows + first * n, count - first, {scores.values + first, scores.stride});
    });
    return false;
  }

 private:
  static constexpr int PANEL = 96, TOGETHER = 4;  // pairs; and layers

  // N vectors of orders. Spare lanes repeat the last.
  template <int N>
  void score_orders(const std::int32_t* rows, Int count, Scores scores) const {
    Indices orders(N * n);
    for (Int k = 0; k < N; ++k)
      for (Int i = 0; i < n; ++i)
        orders[k * n + i] =
            on_lanes<Index>([&](int lane) { return rows[std::min(k * LANES + lane, count - 1) * n + i]; });
    for (Int draw = 0; draw < request.draws; ++draw)
      for (Int reference = 0; reference < request.references.count; ++reference) {
        const double* square =
            request.references.points + (draw * request.references.count + reference) * n * n;
        auto sums = sums_of<N>(request.layers.pairs + draw * layers * pair_count(n), square, orders);
        for (Int layer = 0; layer < layers; ++layer)
          for (int k = 0; k < N; ++k)
            if (Int left = count - k * LANES; left > 0)
              store(scores.of(request, draw, reference, layer) + k * LANES, clip(sums[layer][k]), left);
      }
  }

  template <int N>
  std::vector<Several<N>> sums_of(const double* x, const double* square, const Indices& orders) const {
    std::vector<Several<N>> sums(layers + TOGETHER);
    Several<N> panel[PANEL];
    for (Int done = 0, i = 0, j = 1; done < pair_count(n); done += PANEL) {
      Int length = std::min<Int>(PANEL, pair_count(n) - done);
      for (Int p = 0, run; p < length; p += run) {
        run = std::min(length - p, n - j);
        for (int k = 0; k < N; ++k) gather(square, orders[k * n + i], &orders[k * n + j], run, panel + p, k);
        if ((j += run) == n) j = ++i + 1, stop_if_abandoned();
      }
      in_steps<TOGETHER>(layers, [&](Int first, auto step) {
        using Tile = Several<step, Several<N>>;
        auto rows = Several<step, const double*>::of(
            [&](int k) { return x + std::min(first + k, layers - 1) * pair_count(n) + done; });
        Tile tile{};
        for (Int p = 0; p < length; ++p) tile += Tile::of([&](int k) { return panel[p] * all(rows[k][p]); });
        tile += Tile::of([&](int k) { return sums[first + k]; });
        std::memcpy(&sums[first], &tile, sizeof tile);
      });
    }
    return sums;
  }

  // Vector k of so many places in the panel: the pairs of one condition with some others.
  template <int N>
  void gather(const double* square, Index one, const Index* others, Int count, Several<N>* to, int k) const {
    auto rows = Several<LANES, const double*>::of([&](int lane) { return square + one[lane] * n; });
    for (Int p = 0; p < count; ++p)
      to[p].parts[k] = on_lanes<Real>([&](int lane) { return rows[lane][lane_of(others[p], lane)]; });
  }

  Request request;
  Int n, layers;
};

}  // namespace

std::unique_ptr<Scorer> products(const Request& request) { return std::make_unique<Products>(request); }
