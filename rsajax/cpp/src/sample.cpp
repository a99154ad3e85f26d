// The random streams and subsets of sampling/, bit for bit, with one row on each lane.
#include "request.h"

namespace {

constexpr int ROWS = 2 * LANES;
using Word = std::uint32_t;
using Words = Vector<Word, ROWS>;
using Members = Vector<std::int32_t, ROWS>;

struct Key {
  Words first, second;

  // Threefry-2x32 of (0, word), which is JAX's `fold_in`.
  Key fold_in(Words word) const {
    constexpr int TURNS[2][4] = {{17, 29, 16, 24}, {13, 15, 26, 6}};
    Words keys[3] = {first, second, first ^ second ^ 0x1BD11BDA}, a = first, b = second + word;
#pragma GCC unroll 5
    for (Word group = 1; group <= 5; ++group) {
#pragma GCC unroll 4
      for (int turn : TURNS[group % 2]) a += b, b = (b << turn | b >> (32 - turn)) ^ a;
      a += keys[group % 3], b += keys[(group + 1) % 3] + group;
    }
    return {a, b};
  }
};

Key stream(const Word* seed, const Word* name) {
  return Key{Words{} + seed[0], Words{} + seed[1]}.fold_in(Words{} + name[0]).fold_in(Words{} + name[1]);
}

Words counting_from(Int first) {
  Words numbers{};
  for (int lane = 0; lane < ROWS; ++lane) numbers[lane] = Word(first + lane);
  return numbers;
}

// In doubles, where both are exact. The half keeps the quotient clear of whole numbers.
Members remainder(Words words, Int divisor) {
  Members rest{};
  double inverse = 1.0 / double(divisor);
  for (int lane = 0; lane < ROWS; ++lane)
    rest[lane] = std::int32_t(words[lane] - Word((words[lane] + 0.5) * inverse) * Word(divisor));
  return rest;
}

}  // namespace

// Those rows of the named streams, side by side: [count, Σ widths].
EXPORTED int rsajax_random_table(const Word* seed, const Word* names, const Int* widths, Int streams,
                                 const Word* rows, Int count, Word* to) {
  Int total = 0;
  for (Int s = 0; s < streams; ++s) total += widths[s];
  for (Int s = 0; s < streams; to += widths[s++]) {
    Key named = stream(seed, names + 2 * s);
    for (Int row = 0; row < count; ++row) {
      Key key = named.fold_in(Words{} + rows[row]);
      for (Int j = 0; j < widths[s]; j += ROWS) {
        Words words = key.fold_in(counting_from(j)).first;
        std::memcpy(to + row * total + j, &words, std::min<Int>(ROWS, widths[s] - j) * sizeof(Word));
      }
    }
  }
  return 0;
}

// Adds one member at a time, chosen among those still free, and keeps the row in order.
EXPORTED int rsajax_sample_subsets(const Word* seed, const Word* name, Int n, Int size, Int start, Int count,
                                   std::int32_t* to) try {
  Key named = stream(seed, name);
  std::vector<Members> chosen(size);
  for (Int first = 0; first < count; first += ROWS) {
    Key key = named.fold_in(counting_from(start + first));
    for (Int filled = 0; filled < size; ++filled) {
      Members member = remainder(key.fold_in(Words{} + Word(filled)).first, n - filled);
      for (Int slot = 0; slot < filled; ++slot) member -= chosen[slot] <= member;  // true is -1
      for (Int slot = 0; slot < filled; ++slot) {
        Members held = chosen[slot];
        chosen[slot] = min(held, member), member = max(held, member);
      }
      chosen[filled] = member;
    }
    for (Int lane = 0; lane < std::min<Int>(ROWS, count - first); ++lane)
      for (Int slot = 0; slot < size; ++slot) *to++ = chosen[slot][lane];
  }
  return 0;
} catch (const std::bad_alloc&) {
  return -1;
}

// Fills [count, size] with the subsets that follow its first row in lexicographic order.
EXPORTED int rsajax_next_subsets(Int n, Int size, Int count, std::int32_t* rows) {
  for (std::int32_t* row = rows + size; row < rows + count * size; row += size) {
    const std::int32_t* before = row - size;
    Int slot = size - 1;
    while (slot > 0 && before[slot] == n - size + slot) --slot;
    std::copy_n(before, slot, row);
    for (std::int32_t member = before[slot]; slot < size; ++slot) row[slot] = ++member;
  }
  return 0;
}
