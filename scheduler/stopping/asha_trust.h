#pragma once

#include "scheduler/stopping/asha_rung.h"

namespace sweep {

// The share of trials to exempt from stopping, from 0 to 1, given how far the ranks at `early` held at `later`. It is
// judged on the first objective, and on the latest few trials that have reached both.
//
// Exempt trials are a fair draw, so they widen the evidence too: where the doubt was unfounded they do badly, the
// ranks are seen to hold, and the share returns to 0.
double share_to_exempt(const Rung& early, const Rung& later);

}  // namespace sweep
