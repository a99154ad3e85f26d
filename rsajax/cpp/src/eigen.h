// The eigenvalues, or the top eigenvectors, of a symmetric matrix on each lane.
#pragma once

#include "jacobi.h"

class Eigen {
 public:
  Reals matrix;           // [size, size], whose lower triangle the caller fills
  Reals values, vectors;  // the first `wanted` of [size] and [size, size], from the greatest value down

  explicit Eigen(int order)
      : matrix(order * order),
        values(order + 1),
        vectors(order * order),
        size(order),
        work(order * order),
        diagonal(order),
        beside(order),
        betas(order),
        spare(3 * order),
        lows(order + 1) {}

  // This comes first. It scales the matrix to a Frobenius norm of 1, and returns the norm that it had.
  // A lane without a score gets distinct eigenvalues, so that it does not slow the others.
  Real normalize(Mask usable) {
    Real squares{};
    for (int i = 0; i < size; ++i) {
      const Real* row = &matrix[i * size];
      squares += 2 * dot(row, row, i) + row[i] * row[i];
    }
    Real norm = sqrt(squares), scale = 1 / norm;
    usable &= between(squares, 0, INF);
    for (int i = 0; i < size; ++i)
      for (int j = 0; j <= i; ++j)
        matrix[i * size + j] = matrix[j * size + i] =
            usable ? matrix[i * size + j] * scale : all(i == j ? 0.7 / (i + 1) : 0);
    return norm;
  }

  // All the values, in no order, by QR steps with Wilkinson's shift. Each takes no root, and works on the
  // squares beside the diagonal. A lane that fails to converge gets a value of -1.
  //
  // Close values keep only half their digits, but a sum of smooth functions of all the values keeps them all:
  // what is left beside the diagonal changes such a sum by its square.
  void find_values() {
    tridiagonalize();
    Real *d = values.data(), *e = spare.data();
    std::copy_n(diagonal.data(), size, d);
    for (int last = size - 1; last > 1; --last) {
      auto is_coupled = [&] { return e[last] > EPS * (abs(d[last]) + EPS); };
      for (int step = 0; step < MOST_STEPS && any(is_coupled()); ++step) {
        Real shift = d[last] - pushed(d[last - 1], d[last], e[last]);
        Real cos = all(1), sin{}, gamma = d[0] - shift, p = gamma * gamma;
        for (int i = 0; i < last; ++i) {
          // Each step waits for the last one's p, so that takes a single division.
          Real square = max(e[i + 1], all(1e-60)), r = p + square, inverse = 1 / r;
          Real before = gamma, flat = cos * square, lifted = p * (d[i + 1] - shift) - square * before;
          e[i] = sin * r, cos = p * inverse, sin = square * inverse, gamma = lifted * inverse;
          d[i] = before + (d[i + 1] - gamma);
          p = p > 1e-100 ? lifted * lifted / (r * p) : flat;
        }
        e[last] = sin * p, d[last] = shift + gamma;
      }
      d[last] = is_coupled() ? all(-1) : d[last];
    }
    Real push = pushed(d[0], d[1], e[1]);
    d[0] += push, d[1] -= push;
  }

  void find(int wanted) {
    if (2 * wanted > size || !by_inverse_iteration(wanted)) by_jacobi(wanted);
  }

 private:
  static constexpr int BISECTIONS = 26, MOST_STEPS = 30;
  static constexpr double LEAST_GAP =
      3e-4;  // between eigenvalues; a vector's error is its residual over this

  // The eigenvalues of a 2 × 2 block are its first entry plus this, and its last less this.
  static Real pushed(Real first, Real last, Real square) {
    Real half = (first - last) / 2, radius = sqrt(half * half + square + 1e-200);
    return square / (half < 0 ? half - radius : half + radius);
  }

  // Shifted to be positive definite, the matrix has its eigenvectors as singular vectors.
  void by_jacobi(int wanted) {
    vectors = matrix;
    for (int i = 0; i < size; ++i) vectors[i * size + i] += 1.25;
    jacobi.orthogonalize(vectors.data(), size, size, 3 * EPS);
    for (int k = 0; k < size; ++k) {
      Real *u = &vectors[k * size], scale = 1 / sqrt(jacobi.squares[k]), value{};
      for (int i = 0; i < size; ++i) u[i] *= scale;
      for (int i = 0; i < size; ++i) value += u[i] * dot(&matrix[i * size], u, size);
      values[k] = value;
    }
    for (int k = 0; k < wanted; ++k)
      for (int other = k + 1; other < size; ++other) {
        Mask swap = values[other] > values[k];
        if (!any(swap)) continue;
        auto exchange = [&](Real& a, Real& b) {
          Real first = swap ? b : a;
          b = swap ? a : b, a = first;
        };
        exchange(values[k], values[other]);
        for (int i = 0; i < size; ++i) exchange(vectors[k * size + i], vectors[other * size + i]);
      }
  }

  // Several times as fast, but it gives up where eigenvalues are close or a residual stays large.
  bool by_inverse_iteration(int wanted) {
    tridiagonalize();
    for (int k = 0; k <= wanted; k += 3) bisect(k, std::min(3, wanted + 1 - k));
    for (int k = 0; k < wanted; ++k) {
      Real gap = min(lows[k] - lows[k + 1], k ? lows[k - 1] - lows[k] : all(1));
      if (any(gap < LEAST_GAP) || !iterate(k, gap)) return false;
    }
    for (int last = 2; last < size; ++last)
      for (int k = 0; k < wanted; ++k) {
        Real *v = &work[last * size], *u = &vectors[k * size], share = betas[last] * dot(v, u, last);
        for (int i = 0; i < last; ++i) u[i] -= share * v[i];
      }
    return true;
  }

  // Householder's reflections, on the lower triangle from its last row up. Each row keeps its reflection.
  void tridiagonalize() {
    for (int i = 0; i < size; ++i) std::copy_n(&matrix[i * size], i + 1, &work[i * size]);
    Real* __restrict w = spare.data();
    for (int last = size - 1; last > 1; --last) {
      Real *v = &work[last * size], squares = dot(v, v, last), norm = sqrt(squares), end = v[last - 1];
      Real alpha = beside[last] = end < 0 ? norm : -norm;
      Real beta = betas[last] = squares < 1e-200 ? Real{} : 1 / (squares - alpha * end);
      v[last - 1] = end - alpha;
      for (int i = 0; i < last; ++i) {
        Real *row = &work[i * size], v_i = v[i], sum = row[i] * v_i;
        for (int j = 0; j < i; ++j) sum += row[j] * v[j], w[j] += row[j] * v_i;
        w[i] = sum;
      }
      Real half = beta * dot(w, v, last) / 2;
      for (int i = 0; i < last; ++i) {
        Real *row = &work[i * size], a = v[i], b = w[i] = beta * (w[i] - half * a);
        for (int j = 0; j <= i; ++j) row[j] -= a * w[j] + b * v[j];
      }
    }
    beside[1] = work[size];
    for (int i = 0; i < size; ++i) diagonal[i] = work[i * size + i], spare[i] = beside[i] * beside[i];
  }

  // Three eigenvalues at a time. The leading minors of x - T change sign once for each eigenvalue above x.
  void bisect(int first, int count) {
    using Bits = Vector<std::uint64_t>;
    Real low[3] = {};
    double step = 1.0137;  // no round number, at which a minor could be exactly 0
    for (int round = 0; round < BISECTIONS; ++round) {
      step /= 2;
      Real before[3] = {}, minors[3] = {all(1), all(1), all(1)};
      Bits above[3] = {};
      for (int i = 0; i < size; ++i) {
#pragma GCC unroll 3
        for (int k = 0; k < 3; ++k) {
          Real next = (low[k] + step - diagonal[i]) * minors[k] - spare[i] * before[k];
          above[k] += (Bits(next) ^ Bits(minors[k])) >> 63;
          before[k] = minors[k], minors[k] = next;
          if (i % 16 < 15) continue;
          Real scale = 1 / (abs(before[k]) + abs(next));  // against underflow
          before[k] *= scale, minors[k] *= scale;
        }
      }
#pragma GCC unroll 3
      for (int k = 0; k < 3; ++k) low[k] = Mask(above[k]) > first + k ? low[k] + step : low[k];
    }
    for (int k = 0; k < count; ++k) lows[first + k] = low[k] + step / 2;
  }

  // Solves (T - shift) v = v again and again, with T - shift = L D Lᵀ, until the residual is rounding.
  bool iterate(int k, Real gap) {
    Real *v = &vectors[k * size], *inverse = &spare[size], *lower = &spare[2 * size];
    for (int i = 0; i < size; ++i) {
      lower[i] = i ? beside[i] * inverse[i - 1] : Real{};
      inverse[i] = 1 / (diagonal[i] - lows[k] - lower[i] * beside[i]);
      v[i] = all(1 + 0.37 * (i * 7 % 5));
    }
    for (int round = 0; round < 7; ++round) {
      Real carried{};
      for (int i = 0; i < size; ++i) carried = v[i] -= lower[i] * carried;
      carried = Real{};
      for (int i = size - 1; i >= 0; --i) carried = (v[i] = v[i] * inverse[i] - carried) * lower[i];
      if (round < 2) continue;
      Real scale = 1 / sqrt(dot(v, v, size)), value{}, residual{};
      for (int i = 0; i < size; ++i) v[i] *= scale;
      auto image = [&](int i) {
        return diagonal[i] * v[i] + (i ? beside[i] * v[i - 1] : Real{}) +
               (i + 1 < size ? beside[i + 1] * v[i + 1] : Real{});
      };
      for (int i = 0; i < size; ++i) value += v[i] * image(i);
      for (int i = 0; i < size; ++i) residual += (image(i) - value * v[i]) * (image(i) - value * v[i]);
      values[k] = value;
      Mask found = (residual < 4e-26 * gap * gap) & (abs(value - lows[k]) < 1e-7);
      if (!any(~found)) return true;
    }
    return false;
  }

  int size;
  Reals work, diagonal, beside, betas, spare, lows;
  Jacobi jacobi;
};
