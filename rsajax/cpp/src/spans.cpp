// The measures of measures/_subspaces.py, from points. Each side becomes an orthonormal basis over the
// subset's conditions: by Gram-Schmidt if all its columns are kept, and otherwise by its top eigenvectors.
//
// PWCCA's weights read a layer's own features. If those outnumber the conditions, they follow n columns
// that hold the same rows, and which give the basis at less cost.
#include "driver.h"
#include "nuclear.h"

namespace {

class Spans {
 public:
  static constexpr int SPARE_LANES = ONE_LANE, TOGETHER = 1;

  explicit Spans(const Request& asked)
      : request(asked),
        size(int(asked.size)),
        regression(is(asked.statistic, "regression")),
        overlap(is(asked.statistic, "overlap")),
        weighted(is(asked.statistic, "weighted")),
        x(asked, int(weighted ? std::min(asked.layers.width, asked.n) : asked.layers.width)),
        y(asked, int(asked.references.width)),
        product(x.count * y.width),
        eigen(x.count < x.width || y.count < y.width ? size : 0) {}

  Real prepare(const Block& block, Reference& reference) {
    bool as_given = overlap && !request.references.standardize;
    y.features = as_given ? reference.uncentred(block) : reference.centred(block);
    Real verdict = scale(y);
    if (!regression) return verdict == 0 ? find_basis(y) : verdict;
    y.basis = y.features, y.count = y.width;
    return verdict;
  }

  template <class View>
  Real score(View view) {
    for (Int first = 0; first < Int(x.width) * size; first += size) {
      Real *column = &x.features[first], origin = overlap ? Real{} : view.x(first);
      Real mean = sum_of(size, [&](Int i) { return column[i] = view.x(first + i) - origin; }) * (1.0 / size);
      for (int i = 0; i < size && !overlap; ++i) column[i] -= mean;
    }
    Real verdict = scale(x);
    verdict = verdict == 0 ? find_basis(x) : verdict;
    for (int b = 0; b < y.count; ++b)
      times(
          x.basis.data(), x.count, size, [&](Int i) { return view.y(y.basis[b * size + i]); },
          &product[b * x.count]);
    Real score = weighted ? weighted_mean(view) : from_product();
    return verdict == 0 ? (score == UNSURE ? score : min(all(1), score)) : verdict;
  }

 private:
  struct Span {
    int width, count;
    Reals features, basis;  // [width, size] and [count, size]

    Span(const Request& asked, int columns)
        : width(columns),
          count(asked.rank ? std::min(columns, int(asked.rank)) : columns),
          features(width * asked.size),
          basis(count * asked.size) {}
  };

  // To a norm of 1.
  static Real scale(Span& span) {
    Real* values = span.features.data();
    Int length = Int(span.features.size());
    Real magnitude = sum_of(length, [=](Int i) { return abs(values[i]); });
    Real factor = 1 / sqrt(dot(values, values, length));
    for (Int i = 0; i < length; ++i) values[i] *= factor;
    return unless_extreme(magnitude, Real{});
  }

  // A faint direction is UNSURE, since only the definition can tell if it is real.
  Real find_basis(Span& span) {
    if (span.count < span.width) {
      rows.resize(span.features.size());
      for (Int c = 0; c < span.width; ++c)
        for (Int i = 0; i < size; ++i) rows[i * span.width + c] = span.features[c * size + i];
      inner_products(rows.data(), size, span.width, eigen.matrix.data());
      eigen.normalize(finite(trace_of(eigen.matrix.data(), size)));
      eigen.find(span.count);
      std::copy_n(eigen.vectors.data(), span.basis.size(), span.basis.data());
      return eigen.values[span.count - 1] > 1e-4 ? Real{} : all(UNSURE);
    }
    Mask clear = Real{} == 0;
    span.basis = span.features;
    for (Real *first = span.basis.data(), *u = first; u < first + span.count * size; u += size) {
      Real before = dot(u, u, size);
      for (const Real* v = first; v < u; v += size) {
        Real share = dot(u, v, size);
        for (int i = 0; i < size; ++i) u[i] -= share * v[i];
      }
      Real squares = dot(u, u, size), factor = 1 / sqrt(squares);
      clear &= (squares > 1e-4 * before) & (before > 1e-12);
      for (int i = 0; i < size; ++i) u[i] *= factor;
    }
    return clear ? Real{} : all(UNSURE);
  }

  Real from_product() {
    int few = std::min(x.count, y.count), many = std::max(x.count, y.count);
    if (regression || overlap)
      return dot(product.data(), product.data(), x.count * y.count) / double(overlap ? many : 1);
    rows.resize(few * many);
    for (int b = 0; b < y.count; ++b)
      for (int a = 0; a < x.count; ++a)
        rows[y.count == few ? b * many + a : a * many + b] = product[b * x.count + a];
    return nuclear_norm(rows.data(), few, many) / double(few);
  }

  // Made orthogonal, the product's columns are x's canonical directions, times their correlations.
  template <class View>
  Real weighted_mean(View view) {
    jacobi.orthogonalize(product.data(), y.count, x.count, 3 * EPS);
    Real total{}, sum{}, found{};
    for (int first = 0; first < y.count; first += 2) {  // two variates share a pass over the features
      int last = std::min(first + 1, y.count - 1);
      Several<2> loadings = summed_loadings(view, first, last);
      for (int b = first; b <= last; ++b) {
        Real correlation = sqrt(jacobi.squares[b]), loading = loadings[b - first];
        Mask real = correlation > 1e-3;
        total += real ? loading / correlation : Real{}, sum += real ? loading : Real{};
        found += real ? all(1) : Real{};
      }
    }
    return found == double(std::min(x.count, y.count)) ? sum / total : all(UNSURE);
  }

  // For two of the product's columns: the sizes of all the features' products with its variate.
  template <class View>
  Several<2> summed_loadings(View view, int first, int last) {
    Several<2> mean{}, sums{};
    variates.resize(size);
    for (int i = 0; i < size; ++i)
      mean += variates[i] = Several<2>::of([&](int k) {
        const Real* direction = &product[(k ? last : first) * x.count];
        return sum_of(x.count, [&](Int a) { return direction[a] * x.basis[a * size + i]; });
      });
    for (auto& variate : variates) variate = variate - mean * all(1.0 / size);  // it is off by rounding
    const Int width = request.layers.width;
    for (Int column = width > x.width ? x.width : 0; column < width; ++column) {
      Several<2> loading{};
      Real origin = view.x(column * size);
      for (int i = 1; i < size; ++i) loading += variates[i] * (view.x(column * size + i) - origin);
      sums += Several<2>::of([&](int k) { return abs(loading[k]); });
    }
    return sums;
  }

  const Request& request;
  int size;
  bool regression, overlap, weighted;
  Span x, y;
  Reals product, rows;
  std::vector<Several<2>> variates;
  Eigen eigen;
  Jacobi jacobi;
  NuclearNorm nuclear_norm;
};

}  // namespace

std::unique_ptr<Scorer> spans(const Request& request) { return std::make_unique<Driver<Spans>>(request); }
