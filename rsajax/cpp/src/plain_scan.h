// The rank scan with no ties, no repeats and nothing undefined.
// The table is the reference's rank, or 0 outside the subset.
// Sums may wrap around, since only their range has to fit T.
#pragma once

#include "scan.h"

template <class T>
struct PlainScan : Subsets<T> {
  using typename Subsets<T>::V;
  std::vector<V> table;

  using Subsets<T>::Subsets;

  bool repeats() const {
    V seen{};
    for (V copies : this->members) seen |= copies;
    T most = 0;
    for (int lane = 0; lane < this->WIDTH; ++lane) most |= seen[lane];
    return most > 1;
  }

  bool fill(const Order& order, const Ends* ends) {
    if (!order.plain()) return false;
    table.resize(this->pairs);
    V seen{}, *to = table.data();
    const V* in = this->members.data();
    for (std::uint32_t pair : order.pairs) {
      V inside = in[ends[pair].first] & in[ends[pair].second];
      seen += inside, to[pair] = seen * inside;
    }
    return true;
  }

  bool fill(Standardized& standardized) {
    table.assign(this->pairs, V{});
    T* to = reinterpret_cast<T*>(table.data());
    bool plain = true;
    standardized.rank(*this, [&](Int first, Mask defined) {
      plain &= !any(~defined | (standardized.ranker.tied > 0));
      for (Index& rank : standardized.ranker.ranks) rank = (rank + int(this->within + 1)) >> 1;
      standardized.each_pair(
          [out = to + first](Int at, int lane, int rank) { out[at * Subsets<T>::WIDTH + lane] = T(rank); });
    });
    return plain;
  }

  template <int N>
  void score(const Layer* layers) const {
    using Values = Several<N, V>;
    Values passed{}, sums{};  // the ranks so far, summed at each member: Σ rank_y · (m + 1 - rank_x)
    const V* ranks = table.data();
    auto orders = orders_of<N>(layers);
#pragma GCC unroll 2
    for (Int t = 0, end = this->pairs; t < end; ++t) {
      Values rank = Values::of([&](int k) { return ranks[orders[k][t]]; });
      passed += rank, sums = Values::of([&](int k) { return rank[k] != 0 ? sums[k] + passed[k] : sums[k]; });
    }
    Int m = this->within, range = (m * m * m - m) / 6, count = this->live;
    for (int k = 0; k < N; ++k) {
      V sum = sums[k] - T(m * (m + 1) * (m + 2) / 6);  // the least that it can be
      for (Int first = 0; first < count; first += LANES)
        store(layers[k].scores + first, (double(range) - 2 * this->part(sum, first)) / double(range),
              count - first);
    }
  }
};
