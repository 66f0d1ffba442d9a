#include "trial_runner/ports.h"

#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

namespace sweep {
namespace {

// Below the ports that the kernel hands out by itself, and below PyTorch's defaults, 29400 and 29500.
constexpr int kLowestPort = 20000;
constexpr int kPortRuns = 512;

Descriptor bind_loopback(int type, int port) {
  Descriptor socket(::socket(AF_INET, type | SOCK_CLOEXEC, 0));
  const sockaddr_in address{
      .sin_family = AF_INET, .sin_port = htons(static_cast<std::uint16_t>(port)), .sin_addr = {htonl(INADDR_LOOPBACK)}};
  const bool is_bound = ::bind(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0;
  return is_bound ? std::move(socket) : Descriptor();
}

bool are_ports_free(int first) {
  for (int port = first; port < first + TrialPorts::kCount; ++port) {
    if (!bind_loopback(SOCK_STREAM, port)) return false;
  }
  return true;
}

}  // namespace

TrialPorts::TrialPorts() {
  for (int tried = 0; tried < kPortRuns; ++tried) {
    const int first = kLowestPort + (::getpid() + tried) % kPortRuns * kCount;
    // The UDP port of the same number is the claim: it leaves the TCP port free, and ends with this process.
    Descriptor claim = bind_loopback(SOCK_DGRAM, first);
    if (claim && are_ports_free(first)) {
      claim_ = std::move(claim);
      first_ = first;
      return;
    }
  }
}

void TrialPorts::offer_in(std::map<std::string, std::string>& env) const {
  if (!claim_) return;
  env["SWEEP_PORT"] = std::to_string(first_);
  const std::string& master_port = env.try_emplace("MASTER_PORT", std::to_string(first_)).first->second;
  env.try_emplace("PET_MASTER_PORT", master_port);  // torchrun's default for --master-port
}

}  // namespace sweep
