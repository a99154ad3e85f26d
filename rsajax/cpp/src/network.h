// A sorting network. Its comparisons are fixed, so all lanes take them together.
#pragma once

#include "lanes.h"

// Batcher's odd-even merge sort, for up to 2^16 values.
class Network {
 public:
  explicit Network(int count) : length(count) {
    while (padded < length) padded *= 2;
    add_sort(0, padded);
  }

  // Drops the steps that cannot change what ends up in these places.
  void keep_only(std::initializer_list<int> places) {
    std::vector<bool> needed(length);
    for (int place : places) needed[place] = true;
    auto kept = steps.end();
    for (auto step = steps.rbegin(); step != steps.rend(); ++step)
      if (needed[step->low] || needed[step->high])
        needed[step->low] = needed[step->high] = true, *--kept = *step;
    steps.erase(steps.begin(), kept);
  }

  template <class V>
  void sort(V* values) const {
#pragma GCC unroll 4
    for (Step step : steps) {
      V a = values[step.low], b = values[step.high];
      values[step.low] = min(a, b), values[step.high] = max(a, b);
    }
  }

 private:
  static constexpr int CACHED = 512;  // values

  struct Step {
    std::uint16_t low, high;
  };

  void add(int low, int high) {
    if (high < length) steps.push_back({std::uint16_t(low), std::uint16_t(high)});
  }

  // Depth first, so that it mostly stays in cache.
  void add_sort(int first, int count) {
    if (count < 2 || first >= length) return;
    std::size_t before = steps.size();
    int half = count / 2;
    add_sort(first, half), add_sort(first + half, half);
    for (int i = 0; i < half; ++i) add(first + i, first + half + i);
    for (int gap = half / 2; gap > 0 && first + half < length; gap /= 2)
      for (int start = gap; start + gap < count; start += 2 * gap)
        for (int i = 0; i < gap; ++i) add(first + start + i, first + start + gap + i);
    if (count == std::min(padded, CACHED)) order_by_depth(before);
  }

  // Within a cached run, so that no step waits for the one before it.
  void order_by_depth(std::size_t first) {
    std::vector<std::vector<Step>> levels(46);  // 512 values take 45
    int depths[CACHED] = {};
    for (; steps.size() > first; steps.pop_back()) {
      int &low = depths[steps.back().low % CACHED], &high = depths[steps.back().high % CACHED];
      levels[low = high = std::max(low, high) + 1].push_back(steps.back());
    }
    for (auto level = levels.rbegin(); level != levels.rend(); ++level)
      steps.insert(steps.end(), level->rbegin(), level->rend());
  }

  int length, padded = 1;
  std::vector<Step> steps;
};
