// The ranks of whole RDMs, from the order that NumPy's vectorised sort found.
#include "request.h"

// For `items` rows of values: the number below each, less the number above it.
EXPORTED int rsajax_balances(const double* values, const Int* order, Int items, Int length,
                             std::int32_t* to) {
  for (Int item = 0; item < items; ++item, values += length, order += length, to += length)
    for (Int first = 0, end = 0; first < length; first = end) {
      for (++end; end < length && values[order[end]] == values[order[first]];) ++end;
      for (Int t = first; t < end; ++t) to[order[t]] = std::int32_t(first + end - length);
    }
  return 0;
}
