#pragma once

#include "engine/protocol.h"

namespace onnxtune::engine {

/// The worker's side of the protocol, for any engine of this machine.
class Server {
 public:
  /// `log` gets what the engine says, if the client asks for that.
  Server(const CommonOptions& options, std::function<void(std::string_view)> log);

  /// A request that fails gets a reply that says why.
  Message answer(const Message& request);

 private:
  Message hello(const Json& request);
  Message dispatch(const Message& request);
  const Session& session(const Json& request) const;

  std::string spec_;
  exec::Warnings warnings_;
  WorkerLimits limits_;
  std::function<void(std::string_view)> log_;
  std::shared_ptr<const Engine> engine_;
  std::map<size_t, std::unique_ptr<Session>> sessions_;
  size_t notes_sent_ = 0;
};

}  // namespace onnxtune::engine
