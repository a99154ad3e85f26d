// CKA from squared distances D. Centring removes the difference between -D/2 and the Gram matrix, and
// unlike that matrix D holds no trace of an offset, or of an outlier outside the subset.
#include "driver.h"
#include "network.h"

namespace {

class Alignment {
 public:
  static constexpr int SPARE_LANES = HALF_THE_LANES, TOGETHER = 1;

  explicit Alignment(const Request& asked)
      : size(int(asked.size)),
        pairs(int(pair_count(size))),
        y(pairs),
        rbf(is(asked.statistic, "rbf")),
        debiased(asked.debiased),
        bandwidth(asked.scale),
        x(rbf || debiased ? pairs : 0),
        ordered(rbf ? pairs : 0),
        sums(size),
        keep(debiased ? pairs : 0),
        shares(size),
        network(rbf ? pairs : 0) {
    if (rbf) network.keep_only({middle(0), middle(1)});
  }

  Real prepare(const Block& block, Reference& reference) {
    reference.distances(block, y.data());
    has_copies = debiased && block.repeats();
    Real verdict = has_copies ? find_copies(block) : Real{};
    Real squares, magnitude = centre(SubsetsOnLanes{y.data()}, y.data(), squares);
    y_scale = 2 / sqrt(squares);
    return verdict == 0 ? unless_extreme(magnitude, squares > 0 ? Real{} : all(UNDEFINED)) : verdict;
  }

  template <class View>
  Real score(View view) {
    Real squares, magnitude = centre(view, x.data(), squares);
    return cosine(view, sum_of(pairs, [&](Int p) { return x[p] * view.y(y[p]); }), squares, magnitude);
  }

 protected:
  // The diagonal of x's matrix is 0 before centring, and one centred side is enough for the product.
  template <class View>
  INLINED Real cosine(const View& view, Real product, Real squares, Real magnitude) const {
    Real score = clip(product * view.y(y_scale) / sqrt(squares));
    return unless_extreme(magnitude, squares > 0 ? score : all(UNDEFINED));
  }

  int size, pairs;
  Real y_scale{};
  Reals y;

 private:
  // The median is over the whole square, which has `size` zeros and each pair twice.
  int middle(int upper) const { return ((size * size - 1 + upper) / 2 - size) / 2; }

  // 1 less the kernel.
  void to_rbf(Real* values) {
    std::copy_n(values, pairs, ordered.data());
    network.sort(ordered.data());
    Real median = (ordered[middle(0)] + ordered[middle(1)]) / 2;
    Real scale = -inverse_or_zero(2 * bandwidth * bandwidth * max(Real{}, median));
    for (int p = 0; p < pairs; ++p)
      values[p] = -Exponential(min(all(700), max(all(-700), values[p] * scale))).less_one();
  }

  // For U-centring without the pairs of copies, as in measures/_side.py. A row with w copies has the share
  // 1 / (size - 2w). Where that has no value, the scores are left to the definition.
  Real find_copies(const Block& block) {
    std::fill(shares.begin(), shares.end(), all(size - 2));
    for (int i = 0, p = 0; i < size; ++i)
      for (int j = i + 1; j < size; ++j, ++p) {
        keep[p] = real(block.positions[p]) < 0 ? Real{} : all(1);
        shares[i] -= 2 * (1 - keep[p]), shares[j] -= 2 * (1 - keep[p]);
      }
    Real verdict{}, total = all(1);
    for (Real& share : shares) {
      verdict = share == 0 ? all(UNSURE) : verdict;
      total += share = inverse_or_zero(abs(share)) * (share < 0 ? all(-1) : all(1));
    }
    share_of_total = 1 / total;
    return verdict;
  }

  template <class View>
  Real centre_without_copies(const View& view, Real* to) {
    Real total{}, squares{};
    for (int i = 0, p = 0; i < size; ++i) {
      for (int j = i + 1; j < size; ++j, ++p) sums[i] += to[p], sums[j] += to[p];  // copies are 0 apart
      total += sums[i] * view.y(shares[i]);
    }
    total *= view.y(share_of_total);
    for (int i = 0; i < size; ++i) sums[i] = (sums[i] - total) * view.y(shares[i]);
    for (int i = 0, p = 0; i < size; ++i)
      for (int j = i + 1; j < size; ++j, ++p) {
        to[p] = (to[p] - sums[i] - sums[j]) * view.y(keep[p]);
        squares += 2 * to[p] * to[p];
      }
    return squares;
  }

  // Leaves what to multiply the other side's centred pairs by: its own, centred only if debiased, since
  // otherwise the diagonal would count too. A reference's are always centred. Returns the magnitude of D.
  template <class View>
  Real centre(View view, Real* to, Real& squares) {
    Real magnitude = sum_of(pairs, [&](Int p) { return abs(to[p] = view.x(p)); });
    if (rbf) to_rbf(to);
    Real raw = dot(to, to, pairs);
    std::fill(sums.begin(), sums.end(), Real{});
    squares = has_copies ? centre_without_copies(view, to) : centre_all(to);
    squares = squares <= 128 * EPS * EPS * raw ? Real{} : squares;  // only rounding is left
    return magnitude;
  }

  Real centre_all(Real* to) {
    Real grand{}, squares{};
    for (int i = 0, p = 0; i < size; ++i) {
      Real row_sum = sums[i];
      for (int j = i + 1; j < size; ++j, ++p) row_sum += to[p], sums[j] += to[p];
      grand += sums[i] = row_sum * (1.0 / (size - 2 * debiased));
    }
    grand *= 1.0 / (size - debiased);
    bool written = debiased || to == y.data();
    for (int i = 0, p = 0; i < size; ++i) {
      Real offset = sums[i] - grand, diagonal = debiased ? Real{} : offset + sums[i], row{};
      for (int j = i + 1; j < size; ++j, ++p) {
        Real centred = to[p] - offset - sums[j];
        row += centred * centred;
        if (written) to[p] = centred;
      }
      squares += 2 * row + diagonal * diagonal;
    }
    return squares;
  }

  bool rbf, debiased;
  double bandwidth;
  Reals x, ordered, sums, keep, shares;
  Real share_of_total{};
  bool has_copies = false;
  Network network;
};

// Linear and not debiased, in one pass. With r the row sums and k the size,
// |HDH|² = ΣD² - 2/k Σr² + (Σr / k)².
class LinearAlignment : public Alignment {
 public:
  static constexpr int SPARE_LANES = MOST_OF_THE_LANES, TOGETHER = FILLS_THE_REGISTERS;

  explicit LinearAlignment(const Request& asked) : Alignment(asked), column_sums(size * TOGETHER) {}

  template <class View>
  auto score(const View& view) {
    using Values = typename View::Values;
    auto* __restrict columns = reinterpret_cast<Values*>(column_sums.data());
    const Real* weights = y.data();
    const int k = size;
    Values squares{}, product{};
    for (int j = 0; j < k; ++j) columns[j] = Values{};
    for (Int i = 0, p = 0; i + 1 < k; i += 2) {  // two rows at a time
      Int rest = k - i - 2, q = p + 1 + rest;
      Values shared = view.xs(p), upper = columns[i] + shared, lower = columns[i + 1] + shared;
      squares += shared * shared, product += shared * view.y(weights[p++]);
      for (Int j = 0; j < rest; ++j) {
        Values d = view.xs(p + j), e = view.xs(q + j);
        upper += d, lower += e, columns[i + 2 + j] += d + e;
        squares += d * d, product += d * view.y(weights[p + j]);
        squares += e * e, product += e * view.y(weights[q + j]);
      }
      columns[i] = upper, columns[i + 1] = lower, p = q + rest;
    }
    Values total{}, row_squares{};
    for (int j = 0; j < k; ++j) total += columns[j], row_squares += columns[j] * columns[j];
    Values mean = total * all(1.0 / k), centred = squares * all(2) - row_squares * all(2.0 / k) + mean * mean;
    return Values::of([&](int part) { return cosine(view, product[part], centred[part], total[part]); });
  }

 private:
  Reals column_sums;
};

}  // namespace

std::unique_ptr<Scorer> alignment(const Request& request) {
  if (!request.debiased && !is(request.statistic, "rbf"))
    return std::make_unique<Driver<LinearAlignment>>(request);
  return std::make_unique<Driver<Alignment>>(request);
}
