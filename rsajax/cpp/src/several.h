// N vectors that take every step together. A running sum waits for its last step, so one alone leaves
// most of a core idle; and what they all read is loaded once.
#pragma once

#include "lanes.h"

#define INLINED [[gnu::always_inline]] inline

// As many as fit the registers, for a loop that keeps four sums.
constexpr int FILLS_THE_REGISTERS = LANES == 8 ? 4 : 2;

template <int N, class V = Real>
struct Several {
  V parts[N];

  template <class Part>
  INLINED static Several of(Part part) {
    Several made;
#pragma GCC unroll 16
    for (int k = 0; k < N; ++k) made.parts[k] = part(k);
    return made;
  }

  INLINED const V& operator[](int k) const { return parts[k]; }
  INLINED Several operator+(const Several& b) const {
    return of([&](int k) { return parts[k] + b[k]; });
  }
  INLINED Several operator-(const Several& b) const {
    return of([&](int k) { return parts[k] - b[k]; });
  }
  INLINED Several operator*(const Several& b) const {
    return of([&](int k) { return parts[k] * b[k]; });
  }
  INLINED Several operator*(V b) const {
    return of([&](int k) { return parts[k] * b; });
  }
  INLINED void operator+=(const Several& b) { *this = *this + b; }
};

// Covers `count` items by work(first, step), with a step of N or of 1. The last step of N may overhang.
template <int N, class Work>
void in_steps(Int count, Work work) {
  Int first = 0;
  for (; count - first > 1; first += N) work(first, std::integral_constant<int, N>{});
  if (first < count) work(first, std::integral_constant<int, 1>{});
}
