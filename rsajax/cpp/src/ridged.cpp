// The two distances between Gram matrices that have a ridge added: A for the layer, and B for the reference.
//
// GULP's H is I - ridge A⁻¹, so its distance is ridge |A⁻¹ - B⁻¹|. With B⁻¹ = WᵀW, the Riemannian distance
// takes the logarithms of the eigenvalues of W A Wᵀ.
#include "driver.h"
#include "eigen.h"
#include "gram.h"

namespace {

class Ridged {
 public:
  static constexpr int SPARE_LANES = ONE_LANE, TOGETHER = 1;

  explicit Ridged(const Request& asked)
      : size(int(asked.size)),
        gulp(is(asked.statistic, "gulp")),
        ridge(asked.scale),
        x(size * size),
        y(size * size),
        swapped(gulp ? 0 : size * size),
        row(size),
        spare(pair_count(size)),
        eigen(gulp ? 0 : size) {}

  Real prepare(const Block& block, Reference& reference) {
    reference.distances(block, spare.data());
    Real magnitude = with_ridge(SubsetsOnLanes{spare.data()}, y.data());
    if (!gulp) unfactored = y;
    Mask definite = gulp ? sweep(y.data()) : invert_factor(y.data());
    return unless_extreme(magnitude, definite ? Real{} : all(UNSURE));
  }

  template <class View>
  Real score(View view) {
    Real magnitude = with_ridge(view, x.data());
    return unless_extreme(magnitude, gulp ? between_inverses(view) : by_logarithms(view, magnitude));
  }

 private:
  // The lower triangle. Before the ridge, GULP's trace is 1, and the other's mean diagonal is.
  template <class View>
  Real with_ridge(const View& view, Real* matrix) {
    Real magnitude = doubled_gram(view, size, row.data(), matrix);
    Real scale = (gulp ? 1.0 : size) / trace_of(matrix, size);
    for (int i = 0; i < size; ++i) {
      for (int j = 0; j <= i; ++j) matrix[i * size + j] *= scale;
      matrix[i * size + i] += ridge;
    }
    return magnitude;
  }

  // Replaces the lower triangle by W, the inverse of Cholesky's factor. Returns whether there is one.
  Mask invert_factor(Real* matrix) {
    Mask definite = Real{} == 0;
    for (int i = 0; i < size; ++i) {
      Real* __restrict to = matrix + i * size;
      for (int k = 0; k < i; ++k) row[k] = dot(matrix + k * size, to, k + 1);  // the factor's own row
      Real pivot = to[i] - dot(row.data(), row.data(), i), scale = 1 / sqrt(pivot);
      definite &= pivot > ridge / 2;
      for (int j = 0; j < i; ++j)
        to[j] = -scale * sum_of(i - j, [&](Int k) { return row[j + k] * matrix[(j + k) * size + j]; });
      to[i] = scale;
    }
    return definite;
  }

  // Replaces the lower triangle by minus its inverse, by sweeping out one row and column at a time.
  Mask sweep(Real* __restrict matrix) {
    Mask definite = Real{} == 0;
    Real* __restrict column = row.data();
    const int n = size;
    for (int k = 0; k < n; ++k) {
      auto at = [=](int i) -> Real& { return matrix[i < k ? k * n + i : i * n + k]; };
      for (int i = 0; i < n; ++i) column[i] = at(i);
      definite &= column[k] > ridge / 2;
      Real inverse = 1 / column[k];
      int i = n % 2;
      if (i) matrix[0] -= column[0] * inverse * column[0];
      for (; i < n; i += 2) {  // two rows at a time; the first overruns the diagonal, where nothing is kept
        Real *upper = matrix + i * n, *lower = upper + n, a = column[i] * inverse,
             b = column[i + 1] * inverse;
        for (int j = 0; j < i + 2; ++j) upper[j] -= a * column[j], lower[j] -= b * column[j];
      }
      for (i = 0; i < n; ++i) at(i) = column[i] * inverse;
      at(k) = -inverse;
    }
    return definite;
  }

  template <class View>
  Real between_inverses(const View& view) {
    Mask definite = sweep(x.data());
    Real squares{};
    for (int i = 0; i < size; ++i) {
      Real apart{}, sum{};
      for (int j = 0; j <= i; ++j) apart = x[i * size + j] - view.y(y[i * size + j]), sum += apart * apart;
      squares += 2 * sum - apart * apart;
    }
    return definite ? ridge * sqrt(squares) : all(UNSURE);
  }

  // An eigenvalue far below the greatest loses its digits. With the sides swapped it becomes its inverse, so
  // those above 1, of both ways round, then make the sum.
  template <class View>
  Real by_logarithms(const View& view, Real magnitude) {
    Mask usable = between(magnitude, 0, INF);
    Spectrum forth = spectrum(view, x.data(), y.data(), usable);
    Mask sure = forth.least * MOST_SPREAD > forth.norm;
    if (!any(usable & ~sure)) return sqrt(forth.above + forth.below);
    Mask definite = invert_factor(x.data());
    for (int cell = 0; cell < size * size; ++cell) swapped[cell] = view.y(unfactored[cell]);
    Spectrum back = spectrum(SubsetsOnLanes{}, swapped.data(), x.data(), usable);
    definite &= (min(forth.least, back.least) > 0) & (max(forth.norm, back.norm) < MOST_SPREAD);
    return sure | definite ? sqrt(forth.above + (sure ? forth.below : back.above)) : all(UNSURE);
  }

  struct Spectrum {
    Real norm, least = all(INF), above{}, below{};  // the sums of squared logarithms, on each side of 1
  };

  // Of W A Wᵀ, from the lower triangles of both. The view reads W.
  template <class View>
  Spectrum spectrum(const View& view, Real* matrix, const Real* w, Mask usable) {
    for (int i = 0; i < size; ++i)
      for (int j = 0; j < i; ++j) matrix[j * size + i] = matrix[i * size + j];
    for (int a = 0; a < size; ++a) {
      std::fill_n(row.data(), a + 1, Real{});
      for (int i = 0; i <= a; ++i) {
        Real weight = view.y(w[a * size + i]);
        for (int j = 0; j <= a; ++j) row[j] += weight * matrix[i * size + j];
      }
      for (int b = 0; b <= a; ++b)
        eigen.matrix[a * size + b] = sum_of(b + 1, [&](Int j) { return row[j] * view.y(w[b * size + j]); });
    }
    Spectrum found{eigen.normalize(usable)};
    eigen.find_values();
    for (int k = 0; k < size; ++k) {
      Real value = eigen.values[k] * found.norm,
           log = on_lanes<Real>([&](int lane) { return std::log(value[lane]); });
      found.above += log > 0 ? log * log : Real{}, found.below += log < 0 ? log * log : Real{};
      found.least = min(found.least, value);
    }
    return found;
  }

  static constexpr double MOST_SPREAD = 3e4;

  int size;
  bool gulp;
  double ridge;
  Reals x, y, unfactored, swapped, row, spare;
  Eigen eigen;
};

}  // namespace

std::unique_ptr<Scorer> ridged(const Request& request) { return std::make_unique<Driver<Ridged>>(request); }
