// The plain sum of two sides' products over pairs. Under label permutations most scores are only that,
// once each side has been prepared as a whole.
#include "driver.h"

namespace {

class Products {
 public:
  static constexpr int SPARE_LANES = HALF_THE_LANES;

  explicit Products(const Request& asked) : pairs(int(pair_count(asked.size))), y(pairs) {}

  Real prepare(const Block& block, Reference& reference) {
    reference.distances(block, y.data());
    return Real{};
  }

  template <class View>
  Real score(View view) {
    Real sums[4] = {};
    int p = 0;
    for (; p + 4 <= pairs; p += 4)
#pragma GCC unroll 4
      for (int k = 0; k < 4; ++k) sums[k] += view.x(p + k) * view.y(y[p + k]);
    for (; p < pairs; ++p) sums[0] += view.x(p) * view.y(y[p]);
    return clip((sums[0] + sums[1]) + (sums[2] + sums[3]));
  }

 private:
  int pairs;
  Reals y;
};

}  // namespace

std::unique_ptr<Scorer> products(const Request& request) {
  return std::make_unique<Driver<Products>>(request);
}
