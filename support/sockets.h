#pragma once

#include <string>
#include <string_view>

#include "support/files.h"

// Unix sockets in Linux's abstract namespace, written "@name". They have no path that could be too long, lie on NFS
// or be left behind. Nor do they have permissions, so each end checks who the other is.
namespace sweep {

struct Listener {
  Descriptor socket;
  std::string address;  // random
};

Listener listen_privately();

// Empty if nobody is waiting, or another user is.
Descriptor accept_own_user(int listener);

// Empty if nobody listens there, or another user does.
Descriptor connect_to_own_user(const std::string& address);

// Appends what has arrived. Returns false once the other end has closed.
bool receive_some(int socket, std::string& received, bool may_wait = false);

// Returns false if the other end has closed or, unless `may_wait`, has stopped reading.
bool send_all(int socket, std::string_view bytes, bool may_wait = true);

}  // namespace sweep
