// Small decompositions with one matrix on each lane. A matrix is `count` vectors of `length`, end to end,
// and has a norm of about 1.
#pragma once

#include "lanes.h"

// Replaces the vectors by the `count` rows of their triangular factor R, by modified Gram-Schmidt.
// RᵀR holds the vectors' inner products, and R has their singular values.
inline void triangular_factor(Real* vectors, int count, Int length, Real* factor) {
  std::fill_n(factor, count * count, Real{});
  for (int i = 0; i < count; ++i) {
    Real *vector = vectors + i * length, squares = dot(vector, vector, length);
    Real norm = sqrt(squares), scale = squares < 1e-200 ? Real{} : 1 / norm;
    factor[i * count + i] = norm;
    for (int j = i + 1; j < count; ++j) {
      Real *other = vectors + j * length, share = factor[i * count + j] = dot(vector, other, length) * scale;
      share *= scale;
#pragma GCC unroll 4
      for (Int t = 0; t < length; ++t) other[t] -= share * vector[t];
    }
  }
}

// One-sided Jacobi: turn pairs of vectors until all are orthogonal. Their norms are then the singular values.
class Jacobi {
 public:
  Reals squares;  // of the vectors' norms, afterwards

  void orthogonalize(Real* vectors, int count, int length, double cosine) {
    squares.resize(count), turns.resize(count / 2);
    int seats = count + count % 2;
    for (int sweep = 0;; ++sweep) {
      for (int i = 0; i < count; ++i) squares[i] = dot(vectors + i * length, vectors + i * length, length);
      if (sweep == MOST_SWEEPS) return;
      Mask turned{};
      // As in a round-robin tournament, the pairs of a round are apart, so their long latencies overlap.
      for (int round = 0; round < seats - 1; ++round) {
        Turn* end = turns.data();
        for (int k = count % 2; k < seats / 2; ++k) {
          int p = round + k, q = k ? round - k : seats - 1;
          p -= p >= seats - 1 ? seats - 1 : 0, q += q < 0 ? seats - 1 : 0;
          Real g = dot(vectors + p * length, vectors + q * length, length), a = squares[p], b = squares[q];
          Mask needed = g * g > cosine * cosine * a * b + 1e-33 * (a + b) + 1e-200;
          if (any(needed)) *end++ = Turn{needed ? g : Real{}, Real{}, p, q};
          turned |= needed;
        }
        for (Turn* turn = turns.data(); turn < end; ++turn) aim(*turn);
        for (Turn* turn = turns.data(); turn < end; ++turn) {
          Real *p = vectors + turn->p * length, *q = vectors + turn->q * length, c = turn->cos, s = turn->sin;
#pragma GCC unroll 4
          for (int t = 0; t < length; ++t) {
            Real a = p[t], b = q[t];
            p[t] = c * a - s * b, q[t] = s * a + c * b;
          }
        }
      }
      if (!any(turned)) return;
    }
  }

 private:
  static constexpr int MOST_SWEEPS = 40;  // convergence is quadratic, and takes about 8

  struct Turn {
    Real sin, cos;  // `sin` first holds the two vectors' inner product
    int p, q;
  };

  void aim(Turn& turn) {
    Real g = turn.sin, half = (squares[turn.q] - squares[turn.p]) / 2, radius = sqrt(half * half + g * g);
    Real tangent = g == 0 ? Real{} : g / (half < 0 ? half - radius : half + radius);
    turn.cos = 1 / sqrt(1 + tangent * tangent), turn.sin = turn.cos * tangent;
    squares[turn.p] -= tangent * g, squares[turn.q] += tangent * g;
  }

  std::vector<Turn> turns;
};
