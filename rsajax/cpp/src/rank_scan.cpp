// Spearman's rho and rho-a, without ranking the layers in each subset.
//
// A layer's distances are sorted once. Walking them in that order, the number of a subset's pairs seen so
// far is the rank of the next one within that subset. So Σ rank_x · rank_y is a running sum over a table of
// the reference's ranks, in whole numbers, for as many subsets at once as a vector holds of those numbers.
#include <optional>

#include "general_scan.h"
#include "plain_scan.h"

namespace {

constexpr int TOGETHER = 3;  // layers that are walked at once

template <class Scan>
void score_all(const Scan& scan, const std::vector<Layer>& layers) {
  const Layer *next = layers.data(), *end = next + layers.size();
  for (; end - next >= TOGETHER; next += TOGETHER) stop_if_abandoned(), scan.template score<TOGETHER>(next);
  if (end - next == 2) scan.template score<2>(next);
  if (end - next == 1) scan.template score<1>(next);
}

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
            Scores block_scores{scores.of(request, draw, reference, 0) + first, scores.stride};
            score_block(memory, distinct, draw, reference, block_scores);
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
    const Order* orders = &layers[draw * request.layers.count];
    Int count = request.layers.count;
    bool plain = distinct && std::any_of(orders, orders + count, [](auto& o) { return o.plain(); }) &&
                 fill(memory.plain);
    auto choose = [&](bool wanted, Int first) -> const std::vector<Layer>& {
      memory.chosen.clear();
      for (Int layer = 0; layer < count; ++layer)
        if ((plain && orders[layer].plain()) == wanted)
          memory.chosen.push_back({orders + layer, scores.values + layer * scores.stride + first});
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
