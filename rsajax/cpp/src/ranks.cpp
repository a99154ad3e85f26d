// The ranks of whole RDMs. NumPy sorts whole numbers several times as fast as it finds an order, so each
// value becomes a key: its leading bits, and then its place.
#include "request.h"

// The bits that hold a place.
static Int place_mask(Int length) { return (Int(2) << (63 - __builtin_clzll(length | 1))) - 1; }

EXPORTED int rsajax_rank_keys(const double* values, Int items, Int length, Int* keys) {
  const Int place = place_mask(length), greatest = std::numeric_limits<Int>::max();
  for (Int item = 0; item < items; ++item)
    for (Int i = 0; i < length; ++i) {
      Int bits;
      std::memcpy(&bits, values++, sizeof bits);
      *keys++ = ((bits < 0 ? -(bits & greatest) : bits) & ~place) | i;  // which makes the two zeros equal
    }
  return 0;
}

// For `items` rows of values, from their sorted keys: the number below each, less the number above it.
EXPORTED int rsajax_balances(const double* values, Int* keys, Int items, Int length, std::int32_t* to) {
  const Int place = place_mask(length);
  auto less = [&](Int a, Int b) { return values[a & place] < values[b & place]; };
  for (Int item = 0; item < items; ++item, values += length, keys += length, to += length)
    for (Int first = 0, stop = 1; first < length; ++stop) {
      while (stop < length && (keys[stop] | place) == (keys[first] | place)) ++stop;
      if (!std::is_sorted(keys + first, keys + stop, less)) std::stable_sort(keys + first, keys + stop, less);
      for (Int end = first; first < stop;) {
        for (++end; end < stop && !less(keys[first], keys[end]);) ++end;
        for (Int balance = first + end - length; first < end; ++first)
          to[keys[first] & place] = std::int32_t(balance);
      }
    }
  return 0;
}
