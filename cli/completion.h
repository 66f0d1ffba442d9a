#pragma once

#include <span>
#include <string>

namespace CLI {
class App;
}

namespace sweep {

// The shells' scripts call `sweep --complete WORDS...`, so what they offer is never older than the command.
inline constexpr const char* kCompleteArgument = "--complete";

// What the last of `words` may become: a line for each offer, with its help after a tab. Empty where a file's name
// fits.
std::string completions(const CLI::App& app, std::span<const std::string> words);

}  // namespace sweep
