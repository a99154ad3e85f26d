// The entry points for scoring. As with all the others, -1 means that memory ran out.
#include "request.h"

// _library.py has the same number. Raise both when a signature or a struct changes.
EXPORTED int rsajax_interface() { return 7; }

// 2 for AVX-512, 1 for AVX2, and 0 for neither. Only the portable build may be asked.
EXPORTED int rsajax_instruction_level() {
#if defined(__x86_64__)
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma")) return 0;
  return 1 + (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
              __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl"));
#else
  return 0;
#endif
}

std::unique_ptr<Scorer> make_scorer(const Request& request) {
  const char* name = request.kernel;
  auto make = is(name, "rank scan")      ? rank_scan
              : is(name, "cosines")      ? cosines
              : is(name, "concordances") ? concordances
              : is(name, "alignment")    ? alignment
              : is(name, "plane")        ? plane
              : is(name, "shapes")       ? shapes
              : is(name, "forms")        ? forms
              : is(name, "moments")      ? moments
              : is(name, "spans")        ? spans
              : is(name, "ridged")       ? ridged
              : is(name, "neighbours")   ? neighbours
                                         : products;
  return make(request);
}

template <class Work>
static int guarded(const int* flag, Work work) {
  int status = 0;
  abandoned = flag;
  try {
    status = work();
  } catch (const Abandoned&) {
  } catch (const std::bad_alloc&) {
    status = -1;
  }
  abandoned = nullptr;
  return status;
}

EXPORTED int rsajax_prepare(const Request* request, Scorer** scorer, const int* flag) {
  return guarded(flag, [&] { return *scorer = make_scorer(*request).release(), 0; });
}

// Returns 1 if any score is unsure.
EXPORTED int rsajax_score(Scorer* scorer, const std::int32_t* rows, Int count, double* scores, Int stride,
                          const int* flag) {
  return guarded(flag, [&] { return int(scorer->score(rows, count, {scores, stride})); });
}

EXPORTED int rsajax_release(Scorer* scorer) {
  delete scorer;
  return 0;
}
