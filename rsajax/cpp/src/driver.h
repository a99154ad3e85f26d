// The loop that every kernel but the rank scan shares.
//
// A kernel prepares the reference for a block of subsets, one on each lane, and then scores layers against
// it. Where layers fill the lanes, one subset is scored at a time and each value is a plain load. The
// other layers are gathered, with the subsets on the lanes. A kernel is written once, for either view:
//
//   Real prepare(const Block&, Reference&)   0, or the UNDEFINED or UNSURE that all its scores become
//   Real score(View)                         view.x(i) is the layer's i-th value; view.y(v) reads a prepared
//   v
#pragma once

#include "block.h"

struct LayersOnLanes {
  const Real* table;
  const Index* cells;
  int lane;

  Real x(Int i) const { return table[lane_of(cells[i], lane)]; }
  Real y(const Real& prepared) const { return all(lane_of(prepared, lane)); }
};

struct SubsetsOnLanes {
  const Real* values;

  Real x(Int i) const { return values[i]; }
  Real y(const Real& prepared) const { return prepared; }
};

template <class Kernel>
class Driver : public Scorer {
 public:
  explicit Driver(const Request& asked)
      : request(asked),
        layers(asked.layers.count),
        values(asked.layers.pairs ? asked.layers.pairs : asked.layers.points),
        length(asked.layers.pairs ? pair_count(asked.n) : asked.n * asked.layers.width),
        groups((layers + Kernel::SPARE_LANES) / LANES),
        tables(asked.draws * groups * (length + 1)) {
    for (Int draw = 0; draw < request.draws; ++draw)
      for (Int group = 0; group < groups; ++group) {
        const double* first = values + (draw * layers + group * LANES) * length;
        Int last = std::min<Int>(LANES, layers - group * LANES) - 1;
        auto* to = reinterpret_cast<double*>(table(draw, group));
        for (Int i = 0; i < length; ++i)
          for (Int lane = 0; lane < LANES; ++lane) *to++ = first[std::min(lane, last) * length + i];
      }
  }

  bool score(const std::int32_t* rows, Int count, Scores scores) override {
    return pool.lend(request, [&](Memory& memory) {
      if (request.permuted) {  // the layers stay in order
        std::vector<std::int32_t> ordered(rows, rows + request.size);
        std::sort(ordered.begin(), ordered.end());
        memory.block.load(ordered.data(), 1);
        memory.cells = cells_of(memory);
      }
      Mask unsure{};
      for (Int first = 0; first < count; first += LANES) {
        memory.block.load(rows + first * request.size, count - first);
        const Indices& cells = request.permuted ? memory.cells : cells_of(memory);
        for (Int draw = 0; draw < request.draws; ++draw)
          for (Int reference = 0; reference < request.references.count; ++reference) {
            memory.reference.choose(draw, reference);
            Scores own{scores.of(request, draw, reference, 0) + first, scores.stride};
            unsure |= score_block(memory, cells, draw, std::min<Int>(LANES, count - first), own);
          }
      }
      return any(unsure);
    });
  }

 private:
  struct Memory {
    Block block;
    Reference reference;
    Kernel kernel;
    Indices cells;
    Reals gathered;

    explicit Memory(const Request& asked) : block(asked), reference(asked), kernel(asked) {}
  };

  // Cell -1 is 0, for a condition and its own copy.
  Real* table(Int draw, Int group) { return tables.data() + (draw * groups + group) * (length + 1) + 1; }

  // Where a layer's values are: its pairs, or its points as [width, size].
  const Indices& cells_of(Memory& memory) const {
    if (request.layers.pairs) return memory.block.positions;
    int width = int(request.layers.width);
    memory.cells.clear();
    for (int c = 0; c < width; ++c)
      for (Index row : memory.block.rows) memory.cells.push_back(row * width + c);
    return memory.cells;
  }

  Mask score_block(Memory& memory, const Indices& cells, Int draw, Int live, Scores scores) {
    Real verdict = memory.kernel.prepare(memory.block, memory.reference);
    verdict = memory.block.distinct < double(request.fewest) ? all(UNDEFINED) : verdict;
    stop_if_abandoned();
    const bool slow = request.size > 32;
    Mask unsure{};
    auto put = [&](Int layer, Real score) {
      score = verdict == 0 ? score : verdict;
      unsure |= score == UNSURE;
      store(scores.values + layer * scores.stride, score, live);
    };
    Real tile[LANES] = {};
    for (Int group = 0; group < groups; ++group) {
      for (int lane = 0; lane < live; ++lane) {
        if (slow) stop_if_abandoned();
        tile[lane] = memory.kernel.score(LayersOnLanes{table(draw, group), cells.data(), lane});
      }
      for (int member = 0; member < std::min<Int>(LANES, layers - group * LANES); ++member) {
        Real score{};
#pragma GCC unroll 8
        for (int lane = 0; lane < LANES; ++lane) score[lane] = lane_of(tile[lane], member);
        put(group * LANES + member, score);
      }
    }
    for (Int layer = groups * LANES; layer < layers; ++layer) {
      if (slow) stop_if_abandoned();
      memory.gathered.resize(cells.size());
      gather(values + (draw * layers + layer) * length, cells, memory.block.repeats(),
             memory.gathered.data());
      put(layer, memory.kernel.score(SubsetsOnLanes{memory.gathered.data()}));
    }
    return unsure;
  }

  Request request;
  Int layers;
  const double* values;
  Int length, groups;
  Reals tables;
  Pool<Memory> pool;
};

// For a kernel that does little with each value, half-empty lanes still beat gathering.
constexpr int HALF_THE_LANES = (LANES - 1) / 2 + (LANES > 2);
