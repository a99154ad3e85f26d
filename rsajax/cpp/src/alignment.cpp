// CKA from squared distances D. Centring removes the difference between -D/2 and the Gram matrix, and
// unlike that matrix D holds no trace of an offset, or of an outlier outside the subset.
#include "driver.h"
#include "ranker.h"

namespace {

class Alignment {
 public:
  static constexpr int SPARE_LANES = HALF_THE_LANES;

  explicit Alignment(const Request& asked)
      : size(int(asked.size)),
        pairs(int(pair_count(size))),
        rbf(is(asked.statistic, "rbf")),
        debiased(asked.debiased),
        bandwidth(asked.scale),
        x(rbf || debiased ? pairs : 0),
        y(pairs),
        ordered(rbf ? pairs : 0),
        sums(size),
        network(rbf ? pairs : 0) {}

  Real prepare(const Block& block, Reference& reference) {
    reference.distances(block, y.data());
    Real squares, magnitude = centre(SubsetsOnLanes{y.data()}, y.data(), squares);
    y_scale = 2 / sqrt(squares);
    return unless_extreme(magnitude, squares > 0 ? Real{} : all(UNDEFINED));
  }

  // The diagonal of x's matrix is 0 before centring, and one centred side is enough for the product.
  template <class View>
  Real score(View view) {
    Real squares, product{}, magnitude;
    if (rbf || debiased) {
      magnitude = centre(view, x.data(), squares);
      for (int p = 0; p < pairs; ++p) product += x[p] * view.y(y[p]);
    } else {
      magnitude = in_one_pass(view, squares, product);
    }
    Real cosine = clip(product * view.y(y_scale) / sqrt(squares));
    return unless_extreme(magnitude, squares > 0 ? cosine : all(UNDEFINED));
  }

 private:
  // With r the row sums and k the size, |HDH|² = ΣD² - 2/k Σr² + (Σr / k)². Two rows at a time.
  template <class View>
  Real in_one_pass(View view, Real& squares, Real& product) {
    Real* __restrict columns = sums.data(), total{}, row_squares{}, dd{}, ee{}, dy{}, ey{};
    const Real* weights = y.data();
    for (int j = 0; j < size; ++j) columns[j] = Real{};
    int i = 0;
    for (Int p = 0; i + 1 < size; i += 2) {
      Int rest = size - i - 2, q = p + 1 + rest;
      Real between = view.x(p), upper = columns[i] + between, lower = columns[i + 1] + between;
      dd += between * between, dy += between * view.y(weights[p++]);
      for (Int j = 0; j < rest; ++j) {
        Real d = view.x(p + j), e = view.x(q + j);
        upper += d, lower += e, columns[i + 2 + j] += d + e;
        dd += d * d, ee += e * e, dy += d * view.y(weights[p + j]), ey += e * view.y(weights[q + j]);
      }
      total += upper + lower, row_squares += upper * upper + lower * lower;
      p = q + rest;
    }
    if (i < size) total += columns[i], row_squares += columns[i] * columns[i];
    Real mean = total * (1.0 / size);
    squares = 2 * (dd + ee) - (2.0 / size) * row_squares + mean * mean, product = dy + ey;
    return total;
  }

  // 1 less the kernel, whose median is over the whole square: `size` zeros, and each pair twice.
  void to_rbf(Real* values) {
    std::copy_n(values, pairs, ordered.data());
    network.sort(ordered.data());
    auto at = [&](int place) { return ordered[(place - size) / 2]; };
    Real median = (at((size * size - 1) / 2) + at(size * size / 2)) / 2;
    Real scale = -inverse_or_zero(2 * bandwidth * bandwidth * max(Real{}, median));
    for (int p = 0; p < pairs; ++p)
      values[p] = -Exponential(min(all(700), max(all(-700), values[p] * scale))).less_one();
  }

  // Leaves what to multiply the other side's centred pairs by: its own, centred only if debiased, since
  // otherwise the diagonal would count too. A reference's are always centred. Returns the magnitude of D.
  template <class View>
  Real centre(View view, Real* to, Real& squares) {
    Real magnitude{}, raw{}, grand{};
    for (int p = 0; p < pairs; ++p) magnitude += abs(to[p] = view.x(p));
    if (rbf) to_rbf(to);
    std::fill(sums.begin(), sums.end(), Real{});
    for (int i = 0, p = 0; i < size; ++i) {
      Real own = sums[i];
      for (int j = i + 1; j < size; ++j, ++p) own += to[p], sums[j] += to[p], raw += to[p] * to[p];
      grand += sums[i] = own * (1.0 / (size - 2 * debiased));
    }
    grand *= 1.0 / (size - debiased);
    bool written = debiased || to == y.data();
    squares = Real{};
    for (int i = 0, p = 0; i < size; ++i) {
      Real own = sums[i] - grand, diagonal = debiased ? Real{} : own + sums[i], row{};
      for (int j = i + 1; j < size; ++j, ++p) {
        Real centred = to[p] - own - sums[j];
        row += centred * centred;
        if (written) to[p] = centred;
      }
      squares += 2 * row + diagonal * diagonal;
    }
    squares = squares <= 128 * EPS * EPS * raw ? Real{} : squares;  // only rounding is left
    return magnitude;
  }

  int size, pairs;
  bool rbf, debiased;
  double bandwidth;
  Real y_scale{};
  Reals x, y, ordered, sums;
  Network network;
};

}  // namespace

std::unique_ptr<Scorer> alignment(const Request& request) {
  return std::make_unique<Driver<Alignment>>(request);
}
