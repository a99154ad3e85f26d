// Ranks within each lane, by a sorting network: its comparisons are fixed, so all lanes take them together.
#pragma once

#include "lanes.h"

// Batcher's odd-even merge sort, for up to 2^16 values. Depth first, so that it mostly stays in cache.
class Network {
 public:
  explicit Network(int count) : length(count) {
    int padded = 1;
    while (padded < length) padded *= 2;
    add_sort(0, padded);
  }

  template <class V>
  void sort(V* values) const {
    for (Step step : steps) {
      V a = values[step.low], b = values[step.high];
      values[step.low] = min(a, b), values[step.high] = max(a, b);
    }
  }

 private:
  struct Step {
    std::uint16_t low, high;
  };

  void add(int low, int high) {
    if (high < length) steps.push_back({std::uint16_t(low), std::uint16_t(high)});
  }

  void add_sort(int first, int count) {
    if (count < 2 || first >= length) return;
    int half = count / 2;
    add_sort(first, half), add_sort(first + half, half);
    if (first + half >= length) return;
    for (int i = 0; i < half; ++i) add(first + i, first + half + i);
    for (int gap = half / 2; gap > 0; gap /= 2)
      for (int start = gap; start + gap < count; start += 2 * gap)
        for (int i = 0; i < gap; ++i) add(first + start + i, first + start + gap + i);
  }

  int length;
  std::vector<Step> steps;
};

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
    Real low = all(INF), high = all(-INF);
    count = tied = Real{};
    for (int i = 0; i < length; ++i) {
      Mask known = finite(values[i]);
      low = known ? min(low, values[i]) : low, high = known ? max(high, values[i]) : high;
      count = known ? count + 1 : count;
    }
    double last = (1 << (31 - bits)) - 1;
    Real scale = (last - 1) / (high - low);
    for (int i = 0; i < length; ++i) {
      Real coarse = min((values[i] - low) * scale, all(last - 1));  // NaN, from no range, becomes the bound
      keys[i] = __builtin_convertvector(finite(values[i]) ? coarse : all(last), Index) << bits | i;
      ranks[i] = Index{};
    }
    keys[length] = Index{} - 1;
    network.sort(keys.data());
    for (int lane = 0; lane < LANES; ++lane) assign(values, lane);
  }

 private:
  void assign(const Real* values, int lane) {
    const int known = int(count[lane]), place = (1 << bits) - 1;
    const auto* key = reinterpret_cast<const std::int32_t*>(keys.data()) + lane;
    auto* to = reinterpret_cast<std::int32_t*>(ranks.data()) + lane;
    for (Int first = 0; first < known;) {
      std::int32_t own = key[first * LANES];
      if (std::uint32_t(own ^ key[(first + 1) * LANES]) > std::uint32_t(place)) {
        to[(own & place) * LANES] = int(2 * first++) + 1 - known;
        continue;
      }
      close.clear();
      for (Int t = first; (key[t * LANES] | place) == (own | place); ++t)
        close.push_back({lane_of(values[key[t * LANES] & place], lane), key[t * LANES] & place});
      if (!std::is_sorted(close.begin(), close.end())) std::sort(close.begin(), close.end());
      for (auto start = close.begin(), end = start; start != close.end(); start = end) {
        while (end != close.end() && end->first == start->first) ++end;
        Int equal = end - start;
        for (auto item = start; item != end; ++item)
          to[item->second * LANES] = int(2 * first + equal) - known;
        first += equal;
        tied[lane] += double(equal * (equal - 1) / 2);
      }
    }
  }

  int length, bits = 0;
  Network network;
  Indices keys;
  std::vector<std::pair<double, int>> close;
};
