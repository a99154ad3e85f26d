// The plain sum of two sides' products over pairs. Under label permutations most scores are only that,
// once each side has been prepared as a whole.
#include "driver.h"

namespace {

class Products {
 public:
  static constexpr int SPARE_LANES = 0, TOGETHER = 9;

  explicit Products(const Request& asked) : pairs(int(pair_count(asked.size))), y(pairs) {}

  Real prepare(const Block& block, Reference& reference) {
    reference.distances(block, y.data());
    return Real{};
  }

  template <class View>
  auto score(const View& view) {
    typename View::Values sums{};
    for (int p = 0; p < pairs; ++p) sums += view.xs(p) * view.y(y[p]);
    return View::Values::of([&](int k) { return clip(sums[k]); });
  }

 private:
  int pairs;
  Reals y;
};

}  // namespace

std::unique_ptr<Scorer> products(const Request& request) {
  return std::make_unique<Driver<Products>>(request);
}
