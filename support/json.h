#pragma once

#include <nlohmann/json.hpp>
#include <string>

namespace sweep {

using Json = nlohmann::json;

// Compact JSON. Bytes that are not UTF-8 become U+FFFD, since trials print anything.
std::string to_text(const Json& value);

}  // namespace sweep
