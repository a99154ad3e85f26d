// What the two Procrustes kernels share.
#pragma once

#include "lanes.h"

// The similarity, or its arccosine. That magnifies rounding near 1, where the definition takes another way.
inline Real similarity_or_angle(Real similarity, bool angular) {
  Real score = similarity == UNSURE ? similarity : min(all(1), similarity);
  for (int lane = 0; lane < LANES && angular; ++lane)
    score[lane] = score[lane] > 1 - 1e-5 ? UNSURE : std::acos(score[lane]);
  return score;
}
