// What the two rank scans share: sorted sides, and a block of subsets. rank_scan.cpp explains the idea.
#pragma once

#include "block.h"
#include "ranker.h"
#include "several.h"

// One side's pairs by ascending distance, with the undefined ones last.
struct Order {
  std::vector<std::uint32_t> pairs;
  std::vector<std::pair<std::uint32_t, std::uint32_t>> ties;  // from and to, in `pairs`
  Int defined;

  Order(const double* distances, Int count) {
    stop_if_abandoned();
    std::vector<std::pair<double, std::uint32_t>> items(count);
    for (Int p = 0; p < count; ++p) items[p] = {std::isfinite(distances[p]) ? distances[p] : INF, p};
    std::sort(items.begin(), items.end(), [](auto& a, auto& b) { return a.first < b.first; });
    pairs.reserve(count);
    for (auto& item : items) pairs.push_back(item.second);
    for (defined = 0; defined < count && items[defined].first < INF;) {
      Int first = defined++;
      while (defined < count && items[defined].first == items[first].first) ++defined;
      if (defined - first > 1) ties.emplace_back(first, defined);
    }
  }

  bool plain() const { return ties.empty() && defined == Int(pairs.size()); }
};

// A block of subsets that is as wide as a vector of T.
template <class T>
struct Subsets {
  static constexpr int WIDTH = VECTOR_BYTES / sizeof(T);
  using V = Vector<T, WIDTH>;

  const Request& request;
  Int pairs, within;
  std::vector<V> members;  // the copies of each condition
  const std::int32_t* rows = nullptr;
  Int live = 0;

  explicit Subsets(const Request& asked)
      : request(asked), pairs(pair_count(asked.n)), within(pair_count(asked.size)), members(asked.n) {}

  void load(const std::int32_t* from, Int count) {
    rows = from, live = std::min<Int>(WIDTH, count);
    std::fill(members.begin(), members.end(), V{});
    T* counts = reinterpret_cast<T*>(members.data());
    for (Int lane = 0, lanes = live, size = request.size; lane < lanes; ++lane, ++counts)
#pragma GCC unroll 4
      for (Int i = 0; i < size; ++i) counts[Int(*from++) * WIDTH] += 1;
  }

  static Real part(const V& vector, Int first) {
    Vector<T> lanes;
    std::memcpy(&lanes, reinterpret_cast<const T*>(&vector) + first, sizeof lanes);
    if constexpr (sizeof(T) == 2) return real(__builtin_convertvector(lanes, Index));
    return __builtin_convertvector(lanes, Real);
  }
};

// The ranks of a reference that changes with the subset.
struct Standardized {
  Block block;
  Reference reference;
  Reals distances;
  Ranker ranker;

  explicit Standardized(const Request& request)
      : block(request), reference(request), distances(block.pairs), ranker(block.pairs) {}

  // Calls use(first lane, whether all were defined) whenever `block` and `ranker` hold LANES more.
  template <class T, class Use>
  void rank(const Subsets<T>& subsets, Use use) {
    for (Int first = 0; first < subsets.live; first += LANES) {
      block.load(subsets.rows + first * block.size, subsets.live - first);
      reference.distances(block, distances.data());
      const Index* positions = block.positions.data();
      const int pairs = block.pairs;
      const bool repeats = block.repeats();
      Real count = all(pairs);
      for (int p = 0; p < pairs && repeats; ++p) {
        Mask copy = real(positions[p]) < 0;
        distances[p] = copy ? all(INF) : distances[p], count -= copy ? all(1) : Real{};
      }
      ranker.rank(distances.data());
      use(first, ranker.count == count);
    }
  }

  template <class Take>
  void each_pair(Take take) const {
    const Index *positions = block.positions.data(), *ranks = ranker.ranks.data();
    for (int p = 0, pairs = block.pairs; p < pairs; ++p)
#pragma GCC unroll 8
      for (int lane = 0; lane < LANES; ++lane)
        take(lane_of(positions[p], lane), lane, lane_of(ranks[p], lane));
  }
};

struct Layer {
  const Order* order;
  double* scores;
};

template <int N>
auto orders_of(const Layer* layers) {
  return Several<N, const std::uint32_t*>::of([=](int k) { return layers[k].order->pairs.data(); });
}

struct Ends {
  std::uint16_t first, second;
};
