// Kendall's tau: concordant less discordant pairs of distances, counted on their ranks.
#include "driver.h"
#include "ranker.h"

// Of ranks from -count to count, in n log n steps: walk up a's ranks, and count in a Fenwick tree how many
// of b's that were passed lie below and above. Ranks are `stride` apart.
static Int concordance(const std::int32_t* a, const std::int32_t* b, Int count, Int stride) {
  Int levels = 2 * count + 2, balance = 0;
  std::vector<std::int32_t> ends(levels), ordered(count), tree(levels), seen(levels);
  for (Int i = 0; i < count; ++i) ++ends[a[i * stride] + count + 1];
  for (Int level = 1; level < levels; ++level) ends[level] += ends[level - 1];
  for (Int i = 0; i < count; ++i) ordered[ends[a[i * stride] + count]++] = int(b[i * stride] + count + 1);
  for (Int level = 0, passed = 0; passed < count; passed = ends[level++]) {
    for (Int i = passed; i < ends[level]; ++i) {
      Int below = 0;
      for (Int node = ordered[i] - 1; node > 0; node &= node - 1) below += tree[node];
      balance += 2 * below + seen[ordered[i]] - passed;
    }
    for (Int i = passed; i < ends[level]; ++i) {
      ++seen[ordered[i]];
      for (Int node = ordered[i]; node < levels; node += node & -node) ++tree[node];
    }
  }
  return balance;
}

static Int untied(const std::vector<std::int32_t>& ranks) {
  Int count = Int(ranks.size()), pairs = pair_count(count);
  std::vector<std::int32_t> seen(2 * count + 1);
  for (std::int32_t rank : ranks) pairs -= seen[rank + count]++;
  return pairs;
}

// For `items` rows of ranks, in which the kept values come first, to [items, 3]: that balance, and each
// side's untied pairs.
EXPORTED int rsajax_concordances(const std::int32_t* a, const std::int32_t* b, const bool* keep, Int items,
                                 Int length, Int* to) try {
  for (Int first = 0; first < items * length; first += length) {
    std::vector<std::int32_t> kept_a, kept_b;
    int dropped = int(std::count(keep + first, keep + first + length, false));
    kept_a.reserve(length), kept_b.reserve(length);
    for (Int i = first; i < first + length; ++i)
      if (keep[i]) kept_a.push_back(a[i] + dropped), kept_b.push_back(b[i] + dropped);
    *to++ = concordance(kept_a.data(), kept_b.data(), Int(kept_a.size()), 1);
    *to++ = untied(kept_a), *to++ = untied(kept_b);
  }
  return 0;
} catch (const std::bad_alloc&) {
  return -1;
}

namespace {

Quads sign(Quads a) { return min(Quads{} + 1, max(Quads{} - 1, a)); }

class Concordances {
 public:
  static constexpr int SPARE_LANES = ONE_LANE, TOGETHER = 1;

  explicit Concordances(const Request& asked)
      : request(asked),
        pairs(int(pair_count(asked.size))),
        tau_b(is(asked.statistic, "tau-b")),
        keep(pairs),
        values(pairs),
        y(pairs),
        whole_y(pairs),
        ranker(pairs) {}

  Real prepare(const Block& block, Reference& reference) {
    count = counted_pairs(request, block, keep);
    reference.distances(block, values.data());
    y_untied = rank(SubsetsOnLanes{values.data()});
    for (int p = 0; p < pairs; ++p) y[p] = real(ranker.ranks[p]);
    return count == UNSURE ? count : ((count >= 3) & (y_untied > 0)) ? Real{} : all(UNDEFINED);
  }

  template <class View>
  Real score(View view) {
    Real untied = rank(view), n = view.y(count);
    for (int p = 0; p < pairs; ++p) whole_y[p] = whole(view.y(y[p]));
    Real balance = count_pairs(ranker.ranks.data(), whole_y.data()) - n * (double(pairs) - n);
    Real scale = tau_b ? sqrt(untied) * sqrt(view.y(y_untied)) : n * (n - 1) / 2;
    return untied > 0 ? clip(balance / scale) : all(UNDEFINED);
  }

 private:
  static constexpr int MOST_COMPARED = 200 * LANES;  // up to here, comparing all pairs beats the tree

  // Returns the untied pairs, or 0 if a distance is undefined. What does not count ranks above all on both
  // sides, so it adds a known number of concordant pairs.
  template <class View>
  Real rank(View view) {
    for (int p = 0; p < pairs; ++p) values[p] = view.y(keep[p]) > 0 ? view.x(p) : all(INF);
    ranker.rank(values.data());
    Real n = view.y(count);
    for (int p = 0; p < pairs; ++p) ranker.ranks[p] += whole((1 - view.y(keep[p])) * double(pairs));
    return ranker.count == n ? n * (n - 1) / 2 - ranker.tied : Real{};
  }

  Real count_pairs(const Index* a, const Index* b) const {
    Real balance{};
    if (pairs > MOST_COMPARED) {
      auto *first = reinterpret_cast<const std::int32_t*>(a),
           *second = reinterpret_cast<const std::int32_t*>(b);
      for (int lane = 0; lane < LANES; ++lane)
        balance[lane] = double(concordance(first + lane, second + lane, pairs, LANES));
      return balance;
    }
    Quads packed_a[MOST_COMPARED / 4], packed_b[MOST_COMPARED / 4], sum{};
    pack(a, pairs, packed_a), pack(b, pairs, packed_b);
    for (int p = 0; p < pairs; ++p) {
      Quads a_p = four_times(a[p]), b_p = four_times(b[p]), row{};
      auto agreement = [&](int q) { return sign(a_p - packed_a[q]) * sign(b_p - packed_b[q]); };
      for (int q = 0; q < p / 4; ++q) row += agreement(q);
      sum += row + (agreement(p / 4) & Quads(Fields{} + ((std::uint64_t(1) << 16 * (p % 4)) - 1)));
      if (p % 64 == 63 || p == pairs - 1)
        balance += sum_of_four(sum), sum = Quads{};  // before 16 bits overflow
    }
    return balance;
  }

  const Request& request;
  int pairs;
  bool tau_b;
  Real count{}, y_untied{};
  Reals keep, values, y;
  Indices whole_y;
  Ranker ranker;
};

}  // namespace

std::unique_ptr<Scorer> concordances(const Request& request) {
  return std::make_unique<Driver<Concordances>>(request);
}
