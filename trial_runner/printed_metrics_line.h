#pragma once

#include <functional>
#include <memory>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "support/metrics.h"

namespace re2 {
class RE2;
}

namespace sweep {

// Finds the names and numbers in one line of plain text. A wanted name is returned in its wanted spelling.
class MetricLineReader {
 public:
  MetricLineReader(std::vector<std::string> wanted, const std::string& pattern);

  Metrics read(std::string_view line);

 private:
  class Scan;

  std::vector<std::string> wanted_;
  std::shared_ptr<const re2::RE2> pattern_;
  std::set<std::string, std::less<>> other_names_;
};

}  // namespace sweep
