// Spearman's rho and rho-a, without ranking the layers in each subset.
//
// A layer's distances are sorted once. Walking them in that order, the number of a subset's pairs seen so
// far is the rank of the next one within that subset. So Σ rank_x · rank_y is a running sum over a table of
// the reference's ranks, in whole numbers, for as many subsets at once as a vector holds of those numbers.
#include <optional>

#include "block.h"
#include "ranker.h"
#include "several.h"

namespace {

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
    Vector<T> own;
    std::memcpy(&own, reinterpret_cast<const T*>(&vector) + first, sizeof own);
    if constexpr (sizeof(T) == 2) return real(__builtin_convertvector(own, Index));
    return __builtin_convertvector(own, Real);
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

constexpr int TOGETHER = 3;  // layers that are walked at once

template <int N>
auto orders_of(const Layer* layers) {
  return Several<N, const std::uint32_t*>::of([=](int k) { return layers[k].order->pairs.data(); });
}

template <class Scan>
void score_all(const Scan& scan, const std::vector<Layer>& layers) {
  const Layer *next = layers.data(), *end = next + layers.size();
  for (; end - next >= TOGETHER; next += TOGETHER) stop_if_abandoned(), scan.template score<TOGETHER>(next);
  if (end - next == 2) scan.template score<2>(next);
  if (end - next == 1) scan.template score<1>(next);
}

struct Ends {
  std::uint16_t first, second;
};

// No ties, no repeats and nothing undefined: the table is the reference's rank, or 0 outside the subset.
// Sums may wrap around, since only their range has to fit T.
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
          [own = to + first](Int at, int lane, int rank) { own[at * Subsets<T>::WIDTH + lane] = T(rank); });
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

// The table has each pair's copies, and the sum of their doubled, centred ranks in the reference. The walk
// takes tied distances one after another; a second, over the ties alone, takes back what their order added.
template <class T>
struct GeneralScan : Subsets<T> {
  using typename Subsets<T>::V;
  using Subsets<T>::WIDTH;
  struct Entry {
    V copies, ranks;
  };
  std::vector<Entry> table;
  V total{}, cubes{}, own{};  // Σ copies, Σ copies³ and Σ copies · ranks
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
      standardized.each_pair([own = to + first](Int at, int lane, int rank) {
        T* entry = own + 2 * std::max<Int>(at, 0) * WIDTH + lane;
        entry[0] += at >= 0, entry[WIDTH] += T(rank);  // a copy's rank is 0
      });
      Real squares{};
      for (Index rank : standardized.ranker.ranks) squares += real(rank) * real(rank);
      scale[first / LANES] = defined ? squares : Real{};
    });
    sum_table();
  }

  void sum_table() {
    total = cubes = own = V{};
    for (const Entry& entry : table)
      total += entry.copies, cubes += entry.copies * entry.copies * entry.copies,
          own += entry.copies * entry.ranks;
    V distinct{};
    for (V copies : this->members) distinct += min(copies, V{} + 1);
    for (Int first = 0; first < WIDTH; first += LANES) {
      Real& squares = scale[first / LANES];
      squares = (squares > 0) & (this->part(distinct, first) >= double(this->request.fewest))
                    ? squares
                    : all(UNDEFINED);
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
    for (int k = 0; k < N; ++k) finish(*layers[k].order, 2 * sums[k] - own, layers[k].scores);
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

template <class Plain, class General>
class RankScan : public Scorer {
 public:
  explicit RankScan(const Request& asked) : request(asked) {
    Int pairs = pair_count(request.n);
    for (Int k = 0; k < request.draws * request.layers.count; ++k)
      layers.emplace_back(request.layers.pairs + k * pairs, pairs);
    for (Int k = 0; k < request.draws * request.references.count && request.references.pairs; ++k)
      references.emplace_back(request.references.pairs + k * pairs, pairs);
    for (int i = 0; i < request.n; ++i)
      for (int j = i + 1; j < request.n; ++j) ends.push_back({std::uint16_t(i), std::uint16_t(j)});
  }

  bool score(const std::int32_t* rows, Int count, Scores scores) override {
    return pool.lend(request, [&](Memory& memory) {
      for (Int first = 0; first < count; first += memory.plain.WIDTH) {
        memory.plain.load(rows + first * request.size, count - first);
        bool distinct = pair_count(request.size) <= MOST_PLAIN && !memory.plain.repeats();
        for (Int draw = 0; draw < request.draws; ++draw)
          for (Int reference = 0; reference < request.references.count; ++reference) {
            Scores own{scores.of(request, draw, reference, 0) + first, scores.stride};
            score_block(memory, distinct, draw, reference, own);
          }
      }
      return false;
    });
  }

 private:
  static constexpr Int MOST_PLAIN = 2953;  // pairs in a subset: (pairs³ - pairs) / 6 fits 32 bits

  struct Memory {
    PlainScan<Plain> plain;
    GeneralScan<General> general;
    std::optional<Standardized> standardized;
    std::vector<Layer> chosen;

    explicit Memory(const Request& asked) : plain(asked), general(asked) {
      if (!asked.references.pairs) standardized.emplace(asked);
    }
  };

  void score_block(Memory& memory, bool distinct, Int draw, Int reference, Scores scores) {
    stop_if_abandoned();
    if (memory.standardized) memory.standardized->reference.choose(draw, reference);
    auto fill = [&](auto& scan) {
      if (memory.standardized) return scan.fill(*memory.standardized);
      return scan.fill(references[draw * request.references.count + reference], ends.data());
    };
    const Order* own = &layers[draw * request.layers.count];
    Int count = request.layers.count;
    bool plain =
        distinct && std::any_of(own, own + count, [](auto& o) { return o.plain(); }) && fill(memory.plain);
    auto choose = [&](bool wanted, Int first) -> const std::vector<Layer>& {
      memory.chosen.clear();
      for (Int layer = 0; layer < count; ++layer)
        if ((plain && own[layer].plain()) == wanted)
          memory.chosen.push_back({own + layer, scores.values + layer * scores.stride + first});
      return memory.chosen;
    };
    score_all(memory.plain, choose(true, 0));
    if (Int(memory.chosen.size()) == count) return;
    for (Int first = 0; first < memory.plain.live; first += memory.general.WIDTH) {
      memory.general.load(memory.plain.rows + first * request.size, memory.plain.live - first);
      fill(memory.general);
      score_all(memory.general, choose(false, first));
    }
  }

  Request request;
  std::vector<Order> layers, references;
  std::vector<Ends> ends;
  Pool<Memory> pool;
};

}  // namespace

std::unique_ptr<Scorer> rank_scan(const Request& request) {
  Int within = pair_count(request.size);
  if (within <= 73)
    return std::make_unique<RankScan<std::uint16_t, std::uint32_t>>(request);  // its cube / 6 fits
  if (within <= 1625)
    return std::make_unique<RankScan<std::uint32_t, std::uint32_t>>(request);  // its cube fits
  return std::make_unique<RankScan<std::uint32_t, double>>(request);
}
