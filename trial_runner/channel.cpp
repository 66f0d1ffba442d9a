#include "trial_runner/channel.h"

#include <cmath>

#include "support/error.h"

namespace sweep {
namespace {

constexpr int kProtocolVersion = 1;
constexpr std::size_t kMostMessageBytes = 1 << 20;
constexpr int kMostMessageDepth = 8;
constexpr std::size_t kMostConnections = 256;

Json parse_message(std::string_view line) {
  // Destroying or copying deeply nested JSON would overflow the stack.
  const auto limit_depth = [](int depth, Json::parse_event_t /*event*/, Json& /*value*/) {
    if (depth > kMostMessageDepth) throw UserError("a message is nested more than {} deep", kMostMessageDepth);
    return true;
  };
  Json message = Json::parse(line, limit_depth, /*allow_exceptions=*/false);
  if (!message.is_object()) throw UserError("a line is not a JSON object: {}", printable(line.substr(0, 80)));
  return message;
}

Metrics read_metrics(const Json& values) {
  if (!values.is_object()) throw UserError("a report's \"metrics\" is not an object");
  Metrics metrics;
  metrics.reserve(values.size());
  for (const auto& [name, value] : values.items()) {
    if (value.is_number()) {
      metrics.emplace_back(name, value.get<double>());
    } else if (value == "nan" || value.is_null()) {
      metrics.emplace_back(name, NAN);
    } else if (value == "inf" || value == "-inf") {
      metrics.emplace_back(name, value == "inf" ? INFINITY : -INFINITY);
    } else {
      throw UserError("the metric '{}' is not a number", printable(name));
    }
  }
  return metrics;
}

// A trial that has stopped reading loses the message, and cannot hold up the keeper.
void send_line(const ReadWatch& to, const std::string& line) { send_all(to.fd(), line + '\n', /*may_wait=*/false); }

}  // namespace

TrialChannel::TrialChannel(EventLoop& loop) : TrialChannel(loop, listen_privately()) {}

TrialChannel::TrialChannel(EventLoop& loop, Listener listener)
    : loop_(loop), address_(listener.address), listening_(loop, std::move(listener.socket), [this] { accept(); }) {}

void TrialChannel::open(Handler& handler) { handler_ = &handler; }

void TrialChannel::close() {
  connections_.clear();
  handler_ = nullptr;
  asker_ = nullptr;
  is_saving_ = is_stopped_ = is_attention_wanted_ = false;
}

void TrialChannel::accept() {
  Descriptor socket = accept_own_user(listening_.fd());
  if (!socket || handler_ == nullptr || connections_.size() == kMostConnections) return;
  Connection& connection = connections_.emplace_back();
  connection.watch.emplace(loop_, std::move(socket), [this, &connection] { receive(connection); });
}

void TrialChannel::receive(Connection& connection) {
  if (!receive_some(connection.watch->fd(), connection.received)) {
    connection.watch.reset();
  } else if (connection.received.size() > kMostMessageBytes) {
    refuse(connection, fmt::format("a message is longer than {} bytes", kMostMessageBytes));
  }
  handle_waiting_lines();
}

void TrialChannel::handle_waiting_lines() {
  if (std::exchange(is_handling_, true)) return;
  if (is_saving_ && !asker_->watch) {
    asker_ = nullptr;
    is_saving_ = false;
    handler_->on_saved(false);
  }
  for (Connection& connection : connections_) {
    while (connection.watch && (asker_ == nullptr || (asker_ == &connection && is_saving_))) {
      const std::size_t end = connection.received.find('\n');
      if (end == std::string::npos) break;
      try {
        handle(connection, std::string_view(connection.received).substr(0, end));
      } catch (const UserError& mistake) {
        refuse(connection, mistake.what());
      } catch (const Json::exception& mistake) {
        refuse(connection, fmt::format("a message has a field missing or of the wrong type: {}", mistake.what()));
      }
      connection.received.erase(0, end + 1);
    }
  }
  connections_.remove_if([&](const Connection& connection) { return !connection.watch && &connection != asker_; });
  is_handling_ = false;
}

void TrialChannel::handle(Connection& connection, std::string_view line) {
  const Json message = parse_message(line);
  const std::string type = message.at("type");
  if (!connection.has_said_hello) return greet(connection, message);

  if (is_saving_) {
    // Any other message means that the save function failed and the trial went on.
    is_saving_ = false;
    if (type == "saved") return handler_->on_saved(true);
    asker_ = nullptr;
    handler_->on_saved(false);
  }
  if (type != "report" && type != "poll") throw UserError("a message of type '{}' was not expected", printable(type));
  Metrics metrics = type == "report" ? read_metrics(message.at("metrics")) : Metrics();
  const bool can_save = message.value("can_save", false);
  if (is_stopped_ || !connection.is_lead) return answer(connection, is_stopped_ ? "stop" : "continue");
  asker_ = &connection;
  handler_->on_question(std::move(metrics), can_save);
}

void TrialChannel::greet(Connection& connection, const Json& hello) {
  if (hello.at("type") != "hello") throw UserError("the first message was not a hello");
  if (hello.at("protocol") != kProtocolVersion) {
    throw UserError("the trial speaks protocol {}, and this sweep speaks {}", to_text(hello.at("protocol")),
                    kProtocolVersion);
  }
  connection.has_said_hello = true;
  connection.is_lead = hello.value("rank", 0) == 0;
  Json welcome = handler_->on_hello(connection.is_lead);
  welcome["type"] = "welcome";
  welcome["protocol"] = kProtocolVersion;
  // The parameters may be more than the socket holds, and the trial is waiting to read them.
  send_all(connection.watch->fd(), to_text(welcome) + '\n');
  call_for_attention();
}

void TrialChannel::refuse(Connection& connection, const std::string& reason) {
  send_line(*connection.watch, to_text({{"type", "error"}, {"message", reason}}));
  connection.watch.reset();
  handler_->on_broken_protocol(reason);
}

void TrialChannel::answer(Connection& connection, const char* type) {
  connection.has_attention = false;
  if (!connection.watch) return;
  send_line(*connection.watch, fmt::format(R"({{"type":"{}","step":{}}})", type, handler_->steps_done()));
}

void TrialChannel::answer_asker(const char* type) {
  if (asker_ != nullptr) answer(*std::exchange(asker_, nullptr), type);
  call_for_attention();
  handle_waiting_lines();
}

void TrialChannel::go_on() { answer_asker("continue"); }

void TrialChannel::stop() {
  is_stopped_ = true;
  answer_asker("stop");
}

void TrialChannel::save(const std::string& folder) {
  is_saving_ = true;
  if (asker_->watch) {
    send_line(*asker_->watch, to_text({{"type", "save"}, {"step", handler_->steps_done()}, {"dir", folder}}));
  }
  handle_waiting_lines();
}

void TrialChannel::want_attention(bool is_wanted) {
  is_attention_wanted_ = is_wanted;
  call_for_attention();
}

void TrialChannel::call_for_attention() {
  for (Connection& connection : connections_) {
    const bool is_wanted = is_stopped_ || (is_attention_wanted_ && connection.is_lead);
    if (!is_wanted || !connection.watch || !connection.has_said_hello || &connection == asker_) continue;
    if (!std::exchange(connection.has_attention, true)) send_line(*connection.watch, R"({"type":"attention"})");
  }
}

}  // namespace sweep
