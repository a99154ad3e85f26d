// Ranks within each lane.
#pragma once

#include "network.h"

// The network sorts 32-bit keys: a coarse copy of the value, above its place. Values whose copies are
// equal are then put in order one by one, which also finds the ties.
class Ranker {
 public:
  Indices ranks;  // twice the centred average rank; 0 for a value that is not finite
  Real count{};   // of the finite values
  Real tied{};    // pairs of them

  explicit Ranker(int values) : ranks(values), length(values), network(values), keys(values + 1) {
    while (1 << bits < length) ++bits;
  }

  void rank(const Real* values) {
    if (length <= MOST_COUNTED) return compare_all(values);
    make_keys(values);
    network.sort(keys.data());
    const int n = length, place = (1 << bits) - 1;
    const Index known = whole(count), *sorted = keys.data();
    auto* to = reinterpret_cast<std::int32_t*>(ranks.data());
    Index lanes{}, rank = 1 - known, before{};
    for (int lane = 0; lane < LANES; ++lane) lanes[lane] = lane;
    starts.clear();
    for (int t = 0; t < n; ++t, rank += 2) {
      Index counted = t < known, at = (sorted[t] & place) * LANES + lanes, own = rank & counted;
      Index close = counted & ((sorted[t] | place) == (sorted[t + 1] | place)), first = close & ~before;
#pragma GCC unroll 8
      for (int lane = 0; lane < LANES; ++lane) to[at[lane]] = own[lane];
      before = close;
      for (unsigned left = lanes_of(first); left; left &= left - 1)
        starts.push_back({t, __builtin_ctz(left)});
    }
    for (auto [t, lane] : starts) settle(values, t, lane);
  }

 private:
  static constexpr int MOST_COUNTED = 21;  // up to here, comparing all pairs beats sorting

  void compare_all(const Real* values) {
    const int n = length;
    Real own[MOST_COUNTED], known{}, unequal{};
    for (int i = 0; i < n; ++i) {
      own[i] = finite(values[i]) ? values[i] : all(UNDEFINED);
      known = own[i] == own[i] ? known + 1 : known;
    }
    for (int i = 0; i < n; ++i) {
      Real below{}, above{};
      for (int j = 0; j < n; ++j)
        below = own[j] < own[i] ? below + 1 : below, above = own[j] > own[i] ? above + 1 : above;
      ranks[i] = whole(below - above), unequal += below;
    }
    count = known, tied = known * (known - 1) / 2 - unequal;
  }

  void make_keys(const Real* values) {
    const int n = length, shift = bits;
    Real low = all(INF), high = all(-INF), known{};
    for (int i = 0; i < n; ++i) {
      Mask counted = finite(values[i]);
      low = min(low, counted ? values[i] : all(INF)), high = max(high, counted ? values[i] : all(-INF));
      known += counted ? all(1) : Real{};
    }
    double last = (1 << (31 - shift)) - 1;
    Real scale = (last - 1) / (high - low);
    Index* to = keys.data();
    for (int i = 0; i < n; ++i) {
      Real coarse = min((values[i] - low) * scale, all(last - 1));  // NaN, from no range, becomes the bound
      to[i] = whole(finite(values[i]) ? coarse : all(last)) << shift | i;
    }
    to[n] = Index{} - 1, count = known, tied = Real{};
  }

  // Of the run of equal copies that starts at that place in the order.
  void settle(const Real* values, Int first, int lane) {
    const int known = int(count[lane]), place = (1 << bits) - 1;
    const auto* key = reinterpret_cast<const std::int32_t*>(keys.data()) + lane;
    auto* to = reinterpret_cast<std::int32_t*>(ranks.data()) + lane;
    run.clear();
    for (Int t = first; (key[t * LANES] | place) == (key[first * LANES] | place); ++t)
      run.push_back({lane_of(values[key[t * LANES] & place], lane), key[t * LANES] & place});
    if (!std::is_sorted(run.begin(), run.end())) std::sort(run.begin(), run.end());
    for (auto start = run.begin(), end = start; start != run.end(); start = end) {
      while (end != run.end() && end->first == start->first) ++end;
      Int equal = end - start;
      for (auto item = start; item != end; ++item) to[item->second * LANES] = int(2 * first + equal) - known;
      first += equal;
      tied[lane] += double(equal * (equal - 1) / 2);
    }
  }

  int length, bits = 0;
  Network network;
  Indices keys;
  std::vector<std::pair<int, int>> starts;
  std::vector<std::pair<double, int>> run;
};
