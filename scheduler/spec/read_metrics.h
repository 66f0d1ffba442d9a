#pragma once

#include "scheduler/spec/fields.h"

namespace sweep {

// `metric` or `metrics`.
std::vector<Metric> read_metrics(const Field& file, Notices& notices);

std::vector<MetricLimit> read_limits(const Field& limits);

}  // namespace sweep
