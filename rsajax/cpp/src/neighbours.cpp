// Mutual nearest neighbours. Conditions tied for the last places share them.
#include "driver.h"

namespace {

class Neighbours {
 public:
  static constexpr int SPARE_LANES = ONE_LANE, TOGETHER = 1;

  explicit Neighbours(const Request& asked)
      : size(int(asked.size)), k(int(asked.rank)), x(size * size), y(size * size), nearest(k) {}

  Real prepare(const Block& block, Reference& reference) {
    reference.distances(block, x.data());
    return weigh(SubsetsOnLanes{x.data()}, y.data());
  }

  template <class View>
  Real score(View view) {
    Real verdict = weigh(view, x.data()),
         shared = sum_of(size * size, [&](Int i) { return x[i] * view.y(y[i]); });
    return shared / double(k * size) + verdict;
  }

 private:
  // [size, size]: 1 for each row's k nearest others. Returns 0, or NaN if they are undefined.
  template <class View>
  Real weigh(View view, Real* weights) {
    Real magnitude{};
    for (int i = 0, p = 0; i < size; ++i) {
      weights[i * size + i] = all(INF);
      for (int j = i + 1; j < size; ++j, ++p)
        magnitude += abs(weights[i * size + j] = weights[j * size + i] = view.x(p));
    }
    for (Real* row = weights; row < weights + size * size; row += size) {
      std::fill(nearest.begin(), nearest.end(), all(INF));
      for (int j = 0; j < size; ++j) {
        Real carried = row[j];
        for (Real& held : nearest) {
          Real lesser = min(held, carried);
          carried = max(held, carried), held = lesser;
        }
      }
      Real last = nearest.back(), places = all(k), tied{};
      for (int j = 0; j < size; ++j)
        places = row[j] < last ? places - 1 : places, tied = row[j] == last ? tied + 1 : tied;
      Real share = places / tied;
      for (int j = 0; j < size; ++j) row[j] = row[j] < last ? all(1) : row[j] == last ? share : Real{};
    }
    return between(magnitude, 0, INF) ? Real{} : all(UNDEFINED);
  }

  int size, k;
  Reals x, y, nearest;
};

}  // namespace

std::unique_ptr<Scorer> neighbours(const Request& request) {
  return std::make_unique<Driver<Neighbours>>(request);
}
