// The rank scan with ties, repeats or undefined distances.
// The table has each pair's copies, and the sum of their doubled, centred ranks in the reference. The walk
// takes tied distances one after another; a second, over the ties alone, takes back what their order added.
#pragma once

#include "scan.h"

template <class T>
struct GeneralScan : Subsets<T> {
  using typename Subsets<T>::V;
  using Subsets<T>::WIDTH;
  struct Entry {
    V copies, ranks;
  };
  std::vector<Entry> table;
  V total{}, cubes{}, rank_sum{};  // Σ copies, Σ copies³ and Σ copies · ranks
  bool rho_a = is(this->request.statistic, "rho-a");
  Real scale[WIDTH / LANES] = {};  // the reference's Σ rank², or NaN

  using Subsets<T>::Subsets;

  void fill(const Order& order, const Ends* ends) {
    table.resize(this->pairs);
    const V* in = this->members.data();
    V squares{}, seen{}, tied{};
    total = V{};
    for (V copies : this->members) squares += copies * copies, total += copies;
    total = (total * total - squares) / 2;
    auto tie = order.ties.begin();
    for (Int t = 0, end; t < this->pairs; t = end) {
      end = tie != order.ties.end() && tie->first == t ? tie++->second : t + 1;
      V group{};
      for (Int u = t; u < end; ++u) {
        std::uint32_t pair = order.pairs[u];
        group += table[pair].copies = in[ends[pair].first] * in[ends[pair].second];
      }
      V rank = 2 * seen + group - total;
      for (Int u = t; u < end; ++u) table[order.pairs[u]].ranks = table[order.pairs[u]].copies * rank;
      seen += group, tied += group * group * group;
    }
    V spread = total * total * total - tied, missing = undefined(order);
    for (Int first = 0; first < WIDTH; first += LANES)
      scale[first / LANES] = this->part(missing, first) > 0 ? Real{} : this->part(spread, first) / 3;
    sum_table();
  }

  void fill(Standardized& standardized) {
    table.assign(this->pairs, Entry{});
    T* to = reinterpret_cast<T*>(table.data());
    standardized.rank(*this, [&](Int first, Mask defined) {
      standardized.each_pair([out = to + first](Int at, int lane, int rank) {
        T* entry = out + 2 * std::max<Int>(at, 0) * WIDTH + lane;
        entry[0] += at >= 0, entry[WIDTH] += T(rank);  // a copy's rank is 0
      });
      Real squares{};
      for (Index rank : standardized.ranker.ranks) squares += real(rank) * real(rank);
      scale[first / LANES] = defined ? squares : Real{};
    });
    sum_table();
  }

  void sum_table() {
    total = cubes = rank_sum = V{};
    for (const Entry& entry : table)
      total += entry.copies, cubes += entry.copies * entry.copies * entry.copies,
          rank_sum += entry.copies * entry.ranks;
    V distinct{};
    for (V copies : this->members) distinct += min(copies, V{} + 1);
    for (Int first = 0; first < WIDTH; first += LANES) {
      Real& squares = scale[first / LANES];
      Mask enough = this->part(distinct, first) >= double(this->request.fewest);
      squares = (enough & (squares > 0)) ? squares : all(UNDEFINED);
    }
  }

  V undefined(const Order& order) const {
    V copies{};
    for (Int t = order.defined; t < this->pairs; ++t) copies += table[order.pairs[t]].copies;
    return copies;
  }

  template <int N>
  void score(const Layer* layers) const {
    using Values = Several<N, V>;
    Values seen{}, sums{};
    const Entry* entries = table.data();
    auto orders = orders_of<N>(layers);
    for (Int t = 0, end = this->pairs; t < end; ++t) {
      seen += Values::of([&](int k) { return entries[orders[k][t]].copies; });
      sums += seen * Values::of([&](int k) { return entries[orders[k][t]].ranks; });
    }
    for (int k = 0; k < N; ++k) finish(*layers[k].order, 2 * sums[k] - rank_sum, layers[k].scores);
  }

  void finish(const Order& order, V sum, double* to) const {
    const Entry* entries = table.data();
    V tied{};
    for (auto [from, end] : order.ties) {
      auto [copies, ranks] = entries[order.pairs[from]];
      for (Int t = from + 1; t < end; ++t) {
        const Entry& entry = entries[order.pairs[t]];
        V both = copies + entry.copies;
        sum -= copies * entry.ranks - ranks * entry.copies;
        tied += copies * entry.copies * both;  // (a + b)³ - a³ - b³ is three times this
        copies = both, ranks += entry.ranks;
      }
    }
    V spread = total * total * total - cubes - 3 * tied, missing = undefined(order);
    for (Int first = 0; first < this->live; first += LANES) {
      Real product = this->part(sum, first), squares = this->part(spread, first) / 3,
           n = this->part(total, first);
      if constexpr (std::is_integral_v<T>) product = product >= 0x1p31 ? product - 0x1p32 : product;
      Real both = squares * scale[first / LANES];
      Real rho = clip(product / (rho_a ? (n * n * n - n) / 3 : sqrt(both)));
      // Without a tie the spread is at least n²; beyond 2^53, a constant may leave rounding.
      Mask defined = (both > 0) & (squares > n * n / 4) & (this->part(missing, first) == 0);
      store(to + first, defined ? rho : all(UNDEFINED), this->live - first);
    }
  }
};
