#pragma once

#include <string>
#include <utility>

#include "support/error.h"

namespace sweep::engine {

// A mistake in the `engine:` block, or in a data file that it names.
class ConfigError : public UserError {
 public:
  template <typename... Args>
  ConfigError(std::string pointer, fmt::format_string<Args...> format, Args&&... args)
      : UserError(format, std::forward<Args>(args)...), pointer_(std::move(pointer)) {}

  // A JSON pointer from the top of the block, such as "/model/3" or "/data/x".
  const std::string& pointer() const { return pointer_; }

 private:
  std::string pointer_;
};

}  // namespace sweep::engine
