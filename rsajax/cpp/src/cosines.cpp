// The RSA statistics that are a cosine between two prepared vectors of distances, with any controls
// projected out. Step by step as in measures/_correlations.py.
#include "driver.h"
#include "ranker.h"

namespace {

class Cosines {
 public:
  static constexpr int SPARE_LANES = HALF_THE_LANES, TOGETHER = 1;

  explicit Cosines(const Request& asked)
      : request(asked),
        size(int(asked.size)),
        pairs(int(pair_count(size))),
        rho_a(is(asked.statistic, "rho-a")),
        ranked(rho_a || is(asked.statistic, "spearman")),
        soft(is(asked.statistic, "soft-spearman")),
        centred(soft || is(asked.statistic, "pearson") || is(asked.statistic, "whitened-pearson")),
        whitened(is(asked.statistic, "whitened-cosine") || is(asked.statistic, "whitened-pearson")),
        length(pairs + whitened * size),
        keep(pairs),
        x(length),
        y(length),
        basis(asked.control_count * length),
        spare(soft ? 2 * pairs : size),
        inverse(whitened * size * size),
        ranker(ranked ? pairs : 0) {}

  Real prepare(const Block& block, Reference& reference) {
    count = counted_pairs(request, block, keep);
    complete = !any(count != double(pairs));
    if (whitened && !complete) invert_links();
    Real verdict = count < 3 ? all(UNDEFINED) : Real{};
    for (Int k = 0; k < request.control_count; ++k) {
      Real* control = &basis[k * length];
      gather(request.controls + k * pair_count(block.n), block.positions, block.repeats(), control);
      Real magnitude = transform(SubsetsOnLanes{control}, control);
      verdict += magnitude == 0 ? Real{} : unless_extreme(magnitude, Real{});
      Real scale = inverse_or_zero(sqrt(without_controls(SubsetsOnLanes{}, control, k)));
      for (int p = 0; p < length; ++p) control[p] *= scale;
    }
    reference.distances(block, y.data());
    verdict += unless_extreme(transform(SubsetsOnLanes{y.data()}, y.data()), Real{});
    y_norm = sqrt(without_controls(SubsetsOnLanes{}, y.data(), request.control_count));
    return count == UNSURE ? count : y_norm == 0 ? all(UNDEFINED) + verdict : verdict;
  }

  template <class View>
  Real score(View view) {
    Real magnitude = transform(view, x.data());
    Real squares = without_controls(view, x.data(), request.control_count), n = view.y(count);
    Real scale = rho_a ? (n * n * n - n) / 3 : sqrt(squares) * view.y(y_norm);
    Real cosine = clip(along(view, x.data(), y.data()) / scale);
    return unless_extreme(magnitude, squares == 0 ? all(UNDEFINED) : cosine);
  }

 protected:
  template <class View>
  Real along(View view, const Real* values, const Real* prepared) const {
    return sum_of(length, [&](Int p) { return values[p] * view.y(prepared[p]); });
  }

  // What the statistic reads of the view's distances. Returns their magnitude, or NaN if one is undefined.
  template <class View>
  Real transform(View view, Real* to) {
    if (ranked) {
      for (int p = 0; p < pairs; ++p) to[p] = view.y(keep[p]) > 0 ? view.x(p) : all(INF);
      ranker.rank(to);
      for (int p = 0; p < pairs; ++p) to[p] = real(ranker.ranks[p]);
      return ranker.count == view.y(count) ? all(1) : all(UNDEFINED);
    }
    Real origin = centred ? view.x(0) : Real{}, magnitude;  // so that a constant becomes exactly 0
    if (complete) {
      magnitude = sum_of(pairs, [&](Int p) { return abs(to[p] = view.x(p) - origin); });
    } else {
      for (int p = pairs - 1; p >= 0 && centred; --p) origin = view.y(keep[p]) > 0 ? view.x(p) : origin;
      magnitude = sum_of(
          pairs, [&](Int p) { return abs(to[p] = view.y(keep[p]) > 0 ? view.x(p) - origin : Real{}); });
    }
    Real mean = centred ? sum_of(pairs, [=](Int p) { return to[p]; }) / view.y(count) : Real{};
    for (int p = 0; p < pairs && centred; ++p) to[p] -= mean * view.y(keep[p]);
    if (soft) soften(view, to);
    if (whitened) whiten(view, to);
    return magnitude;
  }

  // tanh(a - b) is (A - B) / (A + B) for A = exp(2a), which takes one exponential a value, not one a pair.
  template <class View>
  void soften(View view, Real* values) {
    Real scale = 2 * inverse_or_zero(request.scale * sqrt(dot(values, values, pairs) / view.y(count)));
    Real *scaled = spare.data(), *kept = scaled + pairs, largest{};
    for (int p = 0; p < pairs; ++p) {
      scaled[p] = values[p] * scale, kept[p] = view.y(keep[p]), values[p] = Real{};
      largest = max(largest, abs(scaled[p]));
    }
    auto balance = [&](auto tanh) {
      for (int p = 0; p < pairs; ++p) {
        Real sum = values[p];
        for (int q = p + 1; q < pairs; ++q) {
          Real step = tanh(scaled[p], scaled[q]);
          sum += step * kept[q], values[q] -= step * kept[p];
        }
        values[p] = sum * kept[p];
      }
    };
    if (request.scale < 10 && !any(largest > 600)) {
      for (int p = 0; p < pairs; ++p) scaled[p] = Exponential(scaled[p]).value();
      return balance([](Real a, Real b) { return (a - b) / (a + b); });
    }
    balance([](Real a, Real b) {
      Real grown = Exponential(min(all(40), max(all(-40), a - b))).less_one();
      return grown / (grown + 2);
    });
  }

  // Of links + diag(degree + 2), by Gauss-Jordan steps.
  void invert_links() {
    auto at = [&](int i, int j) -> Real& { return inverse[i * size + j]; };
    for (int i = 0; i < size; ++i) at(i, i) = all(2);
    for (int i = 0, p = 0; i < size; ++i)
      for (int j = i + 1; j < size; ++j, ++p)
        at(i, j) = at(j, i) = keep[p], at(i, i) += keep[p], at(j, j) += keep[p];
    for (int k = 0; k < size; ++k) {
      Real pivot = 1 / at(k, k);
      at(k, k) = all(1);
      for (int j = 0; j < size; ++j) at(k, j) *= pivot;
      for (int i = 0; i < size; ++i) {
        if (i == k) continue;
        Real factor = at(i, k);
        at(i, k) = Real{};
        for (int j = 0; j < size; ++j) at(i, j) -= factor * at(k, j);
      }
    }
  }

  template <class View>
  void whiten(View view, Real* values) {
    Real *sums = spare.data(), *effects = values + pairs, total{};
    std::fill_n(sums, size, Real{});
    for (int i = 0, p = 0; i < size; ++i) {
      Real row_sum = sums[i];
      for (int j = i + 1; j < size; ++j, ++p) row_sum += values[p], sums[j] += values[p];
      total += sums[i] = row_sum;
    }
    for (int i = 0; i < size; ++i) {
      effects[i] = complete ? (sums[i] - total * (0.5 / size)) * (1.0 / size) : Real{};
      for (int j = 0; j < size && !complete; ++j) effects[i] += view.y(inverse[i * size + j]) * sums[j];
    }
    for (int i = 0, p = 0; i < size; ++i) {
      for (int j = i + 1; j < size; ++j, ++p) values[p] -= (effects[i] + effects[j]) * view.y(keep[p]);
      effects[i] *= std::sqrt(2.0);
    }
  }

  // Removes the first `count` controls. Returns the squared norm of the rest, or 0 if that is only rounding.
  template <class View>
  Real without_controls(View view, Real* values, Int controls) const {
    Real before = dot(values, values, length), after = before;
    // A second pass removes the first one's rounding, which matters only if little is left.
    for (int pass = 0; pass < 2 && controls && (pass == 0 || any(after < 1e-4 * before)); ++pass) {
      for (Int k = 0; k < controls; ++k) {
        const Real* direction = &basis[k * length];
        Real share = along(view, values, direction);
        for (int p = 0; p < length; ++p) values[p] -= share * view.y(direction[p]);
      }
      after = dot(values, values, length);
    }
    return after <= 0x1p-78 * before ? Real{} : after;
  }

  const Request& request;
  int size, pairs;
  bool rho_a, ranked, soft, centred, whitened, complete = true;
  int length;
  Real count{}, y_norm{};
  Reals keep, x, y, basis, spare, inverse;
  Ranker ranker;
};

// Pearson's r and the plain cosine, from running sums. Where those cancel, the steps above take over.
class LinearCosines : public Cosines {
 public:
  static constexpr int SPARE_LANES = MOST_OF_THE_LANES, TOGETHER = FILLS_THE_REGISTERS;

  using Cosines::Cosines;

  template <class View>
  auto score(const View& view) {
    using Values = typename View::Values;
    Values origin = centred ? view.xs(0) : Values{}, sum{}, squares{}, product{};
    for (int p = 0; p < pairs; ++p) {
      Values d = (view.xs(p) - origin) * view.y(keep[p]);
      sum += d, squares += d * d, product += d * view.y(y[p]);
    }
    Values left = centred ? squares - sum * sum * (1 / view.y(count)) : squares;
    for (Int k = 0; k < request.control_count; ++k) {
      Values share{};
      for (int p = 0; p < pairs; ++p) share += (view.xs(p) - origin) * view.y(basis[k * length + p]);
      left = left - share * share;
    }
    Mask unsure{};
    Values scores = Values::of([&](int k) {
      unsure |= ~((left[k] > 1e-3 * squares[k]) & between(squares[k], 1e-200, 1e190));
      return clip(product[k] / (sqrt(left[k]) * view.y(y_norm)));
    });
    return any(unsure) ? Values::of([&](int k) { return Cosines::score(view.part(k)); }) : scores;
  }
};

}  // namespace

std::unique_ptr<Scorer> cosines(const Request& request) {
  if (is(request.statistic, "pearson") || is(request.statistic, "cosine"))
    return std::make_unique<Driver<LinearCosines>>(request);
  return std::make_unique<Driver<Cosines>>(request);
}
