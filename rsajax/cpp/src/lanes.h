// Vectors as wide as the instruction set allows. Each lane holds a different score's numbers.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <limits>
#include <vector>

#if defined(__AVX2__)
#include <immintrin.h>
#endif

#if defined(__AVX512F__)
constexpr int VECTOR_BYTES = 64;
#elif defined(__AVX2__)
constexpr int VECTOR_BYTES = 32;
#else
constexpr int VECTOR_BYTES = 16;
#endif
constexpr int LANES = VECTOR_BYTES / 8;

template <class T, int N>
struct VectorOf {
  typedef T type __attribute__((vector_size(N * sizeof(T))));
};
template <class T, int N = LANES>
using Vector = typename VectorOf<T, N>::type;

using Int = std::int64_t;
using Real = Vector<double>;
using Index = Vector<std::int32_t>;
using Mask = decltype(Real{} < Real{});
using Reals = std::vector<Real>;
using Indices = std::vector<Index>;

constexpr double EPS = std::numeric_limits<double>::epsilon();
constexpr double INF = std::numeric_limits<double>::infinity();
constexpr double UNDEFINED = std::numeric_limits<double>::quiet_NaN();
constexpr double UNSURE = INF;  // a score that would lose digits here; the caller finds it another way

inline Real all(double value) { return value - Real{}; }
inline Real real(Index numbers) { return __builtin_convertvector(numbers, Real); }
inline Index whole(Real numbers) { return __builtin_convertvector(numbers, Index); }

template <class V>
V min(V a, V b) {
  return a < b ? a : b;
}
template <class V>
V max(V a, V b) {
  return a > b ? a : b;
}

inline Real abs(Real a) { return Real(Mask(a) & std::numeric_limits<Int>::max()); }
inline Mask between(Real a, double low, double high) { return (a > low) & (a < high); }
inline Mask finite(Real a) { return abs(a) < INF; }
inline Real inverse_or_zero(Real a) { return a == 0 ? Real{} : 1 / a; }
inline Real clip(Real a) { return min(all(1), max(all(-1), a)); }  // in this order, NaN stays NaN

inline Real sqrt(Real a) {
#if defined(__AVX512F__)
  return _mm512_maskz_sqrt_pd(0xff, a);
#elif defined(__AVX2__)
  return _mm256_sqrt_pd(a);
#else
  return Real{std::sqrt(a[0]), std::sqrt(a[1])};
#endif
}

inline bool any(Mask mask) {
#if defined(__AVX512F__)
  return _mm512_test_epi64_mask(__m512i(mask), __m512i(mask));
#elif defined(__AVX2__)
  return _mm256_movemask_pd(__m256d(mask));
#else
  return mask[0] | mask[1];
#endif
}

// Bit k is set if lane k of the comparison's result is.
inline unsigned lanes_of(Index mask) {
#if defined(__AVX512F__)
  return _mm256_movemask_ps(__m256(mask));
#elif defined(__AVX2__)
  return _mm_movemask_ps(__m128(mask));
#else
  return (mask[0] & 1) | (mask[1] & 2);
#endif
}

// One lane of a vector in memory, without a copy of the others.
inline double lane_of(const Real& vector, int lane) { return reinterpret_cast<const double*>(&vector)[lane]; }
inline std::int32_t lane_of(const Index& vector, int lane) {
  return reinterpret_cast<const std::int32_t*>(&vector)[lane];
}

template <class V, class Value>
V on_lanes(Value value) {
  V vector{};
#pragma GCC unroll 8
  for (int lane = 0; lane < LANES; ++lane) vector[lane] = value(lane);
  return vector;
}

inline Real load(const double* from) {
  Real vector;
  std::memcpy(&vector, from, sizeof vector);
  return vector;
}

// The first `count` lanes.
inline void store(double* to, Real vector, Int count) {
  if (count >= LANES) {
    std::memcpy(to, &vector, sizeof vector);
  } else {
    for (int lane = 0; lane < count; ++lane) to[lane] = vector[lane];
  }
}

// Σ term(i), in four running sums, so that no addition waits for the last.
template <class Term>
Real sum_of(Int length, Term term) {
  Real sums[4] = {};
  Int i = 0;
  for (; i + 4 <= length; i += 4)
#pragma GCC unroll 4
    for (int k = 0; k < 4; ++k) sums[k] += term(i + k);
  for (; i < length; ++i) sums[0] += term(i);
  return (sums[0] + sums[1]) + (sums[2] + sums[3]);
}

inline Real dot(const Real* a, const Real* b, Int length) {
  return sum_of(length, [=](Int i) { return a[i] * b[i]; });
}

// A score, unless the magnitude of what it came from is undefined, zero, or too extreme to square.
inline Real unless_extreme(Real magnitude, Real score) {
  Real verdict = between(magnitude, 0, INF) ? all(UNSURE) : all(UNDEFINED);
  return between(magnitude, 1e-100, 1e100) ? score : verdict;
}

// exp(x) as power * (1 + rest), with power a power of 2. For |x| up to 700.
struct Exponential {
  Real power, rest;

  explicit Exponential(Real x) {
    constexpr double ROUNDER = 0x1.8p52, LN2_HIGH = 0x1.62e42feep-1, LN2_LOW = 0x1.a39ef35793c76p-33;
    Real rounded = x * 1.4426950408889634 + ROUNDER, k = rounded - ROUNDER,
         r = x - k * LN2_HIGH - k * LN2_LOW;
    Real square = r * r, even{}, odd{};  // two short chains of the series, rather than one long one
    double factorial = 6227020800;
#pragma GCC unroll 6
    for (int term = 13; term > 1; term -= 2) {
      odd = odd * square + 1 / factorial, factorial /= term;
      even = even * square + 1 / factorial, factorial /= term - 1;
    }
    rest = (odd * r + even) * square + r;
    power = Real((Vector<std::uint64_t>(rounded) + 1023) << 52);
  }
  Real value() const { return power * rest + power; }
  Real less_one() const { return power * rest + (power - 1); }
};
