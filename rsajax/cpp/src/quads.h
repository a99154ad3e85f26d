// Four 16-bit numbers on each lane, for loops that compare all pairs of values.
#pragma once

#include "lanes.h"

using Quads = Vector<std::int16_t, 4 * LANES>;
using Fields = Vector<std::uint64_t>;  // the same bits

inline Fields low_field(Index numbers) { return __builtin_convertvector(numbers, Fields) & 0xffff; }

// Number k of the four, if it is not negative.
inline Index field(Quads quads, int k) {
  return __builtin_convertvector(Fields(quads) >> 16 * k & 0xffff, Index);
}

inline Quads four_times(Index numbers) {
  Fields once = low_field(numbers), twice = once | once << 16;
  return Quads(twice | twice << 32);
}

// To count / 4 vectors, rounded up. Spare places repeat the last number.
inline void pack(const Index* numbers, int count, Quads* to) {
  for (int first = 0; first < count; first += 4) {
    Fields fields{};
#pragma GCC unroll 4
    for (int k = 0; k < 4; ++k) fields |= low_field(numbers[std::min(first + k, count - 1)]) << 16 * k;
    *to++ = Quads(fields);
  }
}

inline Real sum_of_four(Quads quads) {
  Mask sum{};
  for (int shift = 0; shift < 64; shift += 16) sum += Mask(Fields(quads) << shift) >> 48;
  return __builtin_convertvector(sum, Real);
}
