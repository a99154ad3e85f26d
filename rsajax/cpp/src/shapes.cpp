// Procrustes at any width and rank, and SVCCA. Each side becomes a few columns over the subset's conditions,
// and the score is the nuclear norm of the two sides' product.
//
// A side given as points keeps its centred columns. One given as squared distances takes the top
// eigenvectors of its Gram matrix: scaled by the roots of their eigenvalues, or for SVCCA of unit length.
#include "driver.h"
#include "eigen.h"
#include "procrustes.h"

namespace {

class Shapes {
 public:
  static constexpr int SPARE_LANES = ONE_LANE, TOGETHER = 1;

  explicit Shapes(const Request& asked)
      : request(asked),
        size(int(asked.size)),
        canonical(is(asked.statistic, "canonical")),
        angular(is(asked.statistic, "angular")),
        sums(size),
        eigen(asked.layers.pairs || asked.references.distance ? size : 0) {}

  Real prepare(const Block& block, Reference& reference) {
    if (request.references.distance) {
      spare.resize(block.pairs);
      reference.distances(block, spare.data());
      Real verdict = from_distances(SubsetsOnLanes{spare.data()}, request.references.width, y);
      // Rounding can leave a faint eigenvector off centre, and x's columns rely on y's being centred.
      for (Real* column = y.columns.data(); column < y.columns.data() + y.count * size; column += size) {
        Real mean = sum_of(size, [=](Int i) { return column[i]; }) / double(size);
        for (int i = 0; i < size; ++i) column[i] -= mean;
      }
      return verdict;
    }
    int width = int(request.references.width);
    y.columns = reference.centred(block), y.count = width;
    Real magnitude{}, scale = 1 / sqrt(dot(y.columns.data(), y.columns.data(), Int(width) * size));
    for (Real& value : y.columns) magnitude += abs(value), value *= scale;
    if (width > size) {  // the same shape, in as many columns as it has rows
      spare.resize(y.columns.size());
      for (Int c = 0; c < width; ++c)
        for (Int i = 0; i < size; ++i) spare[i * width + c] = y.columns[c * size + i];
      triangular_factor(spare.data(), y.count = size, width, y.columns.data());
    }
    return unless_extreme(magnitude, Real{});
  }

  template <class View>
  Real score(View view) {
    Int width = request.layers.width;
    Real verdict = request.layers.pairs ? from_distances(view, width, x) : from_points(view, int(width), x);
    int few = std::min(x.count, y.count), many = std::max(x.count, y.count);
    product.resize(Int(few) * many), y_col.resize(size);
    for (Int b = 0; b < y.count; ++b) {
      for (int i = 0; i < size; ++i) y_col[i] = view.y(y.columns[b * size + i]) * x.scale;
      for (Int a = 0; a < x.count; ++a)
        product[y.count == few ? b * many + a : a * many + b] = dot(&x.columns[a * size], y_col.data(), size);
    }
    Real nuclear = nuclear_norm(few, many), y_kept = view.y(y.kept);
    if (canonical) {  // subspaces that overfill the centred rows' space must meet, whatever the data
      nuclear = x.kept + y_kept < double(size) ? nuclear / min(x.kept, y_kept) : all(UNDEFINED);
    }
    return verdict == 0 ? similarity_or_angle(nuclear, angular) : verdict;
  }

 private:
  struct Shape {
    Reals columns;  // [count, size]
    int count = 0;
    Real kept{};          // of those, for SVCCA
    Real scale = all(1);  // that gives them a norm of 1
  };

  Real nuclear_norm(int few, int many) {
    Real* matrix = product.data();
    if (few == 1) return sqrt(dot(matrix, matrix, many));
    if (many > 2) {
      spare.resize(few * few);
      triangular_factor(product.data(), few, many, matrix = spare.data());
    }
    if (few == 2)
      return sqrt(dot(matrix, matrix, 4) + 2 * abs(matrix[0] * matrix[3] - matrix[1] * matrix[2]));
    jacobi.orthogonalize(matrix, few, few, 1e-7);  // the sum's error is of second order in the cosines
    Real sum{};
    for (Real squares : jacobi.squares) sum += sqrt(squares);
    return sum;
  }

  // The columns are only moved near their mean. The other side's are centred, which is enough for a product.
  template <class View>
  Real from_points(View view, int width, Shape& shape) const {
    shape.columns.resize(Int(width) * size), shape.count = width;
    Real magnitude{}, squares{}, *column = shape.columns.data();
    for (Int first = 0, k = size; first < width * k; first += k) {
      Real origin = view.x(first), sum{}, sum_squares{}, apart{};
      column[first] = Real{};
      for (Int i = first + 1; i < first + k; ++i) {
        Real value = column[i] = view.x(i) - origin;
        sum += value, sum_squares += value * value, apart += abs(value);
      }
      magnitude += apart, squares += sum_squares - sum * sum * (1.0 / double(k));
    }
    shape.scale = 1 / sqrt(squares);
    return unless_extreme(magnitude, Real{});
  }

  // Fills in the Gram matrix, with a norm of 1. Returns the magnitude of the distances.
  template <class View>
  Real gram(View view) {
    Real *matrix = eigen.matrix.data(), magnitude{}, grand{};
    std::fill(sums.begin(), sums.end(), Real{});
    for (int i = 0, p = 0; i < size; ++i) {
      Real row_sum = sums[i];
      matrix[i * size + i] = Real{};
      for (int j = i + 1; j < size; ++j, ++p) {
        Real d = matrix[j * size + i] = view.x(p);
        row_sum += d, sums[j] += d, magnitude += abs(d);
      }
      grand += sums[i] = row_sum * (1.0 / size);
    }
    Real squares{};
    for (int i = 0; i < size; ++i) {
      Real *row = matrix + i * size, offset = sums[i] - grand * (1.0 / size);
      for (int j = 0; j <= i; ++j) row[j] = offset + sums[j] - row[j];
      squares += 2 * dot(row, row, i) + row[i] * row[i];
    }
    // A lane without a score gets distinct eigenvalues, so that it does not slow the others.
    Mask usable = unless_extreme(magnitude, Real{}) == 0;
    Real scale = 1 / sqrt(squares);
    for (int i = 0; i < size; ++i)
      for (int j = 0; j <= i; ++j)
        matrix[i * size + j] = matrix[j * size + i] =
            usable ? matrix[i * size + j] * scale : all(i == j ? 0.7 / (i + 1) : 0);
    return magnitude;
  }

  // `width` is that of the points behind the distances, or 0 for an RDM, which need not be Euclidean.
  template <class View>
  Real from_distances(View view, Int width, Shape& shape) {
    Real magnitude = gram(view), trace{}, explained{}, verdict{};
    int count = int(std::min({request.rank ? request.rank : size, width ? width : size, Int(size - 1)}));
    eigen.find(count);
    for (int i = 0; i < size; ++i) trace += eigen.matrix[i * size + i];
    shape.columns.resize(count * size), shape.count = count, shape.kept = Real{};
    Real rounding = std::max(size, 8) * EPS * eigen.values[0];
    for (int k = 0; k < count; ++k) {
      Real value = eigen.values[k];
      Mask kept = canonical ? explained < (request.scale - 64 * EPS) * trace : value > rounding;
      // From a Gram matrix, a faint component has fewer digits than the points could give.
      if (width) verdict = (canonical ? kept & (value < 1e-4) : value < 1e-7) ? all(UNSURE) : verdict;
      sums[k] = kept ? canonical ? all(1) : sqrt(value) : Real{};
      explained += kept ? value : Real{}, shape.kept += kept ? all(1) : Real{};
    }
    Real scale = canonical ? all(1) : 1 / sqrt(explained);
    for (int k = 0; k < count; ++k)
      for (int i = 0; i < size; ++i)
        shape.columns[k * size + i] = eigen.vectors[k * size + i] * (sums[k] * scale);
    return unless_extreme(magnitude, explained > 0 ? verdict : all(UNDEFINED));
  }

  const Request& request;
  int size;
  bool canonical, angular;
  Shape x, y;
  Reals sums, product, y_col, spare;
  Eigen eigen;
  Jacobi jacobi;
};

}  // namespace

std::unique_ptr<Scorer> shapes(const Request& request) { return std::make_unique<Driver<Shapes>>(request); }
