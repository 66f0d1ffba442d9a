#pragma once

namespace sweep {

// A keeper is the `sweep` executable run with this as its only argument, and a socket to the scheduler as its input.
inline constexpr const char* kKeeperArgument = "--keeper";

// Runs one attempt after another, as the scheduler orders. When the scheduler closes the socket or dies, kills what is
// running and returns.
int run_keeper();

}  // namespace sweep
