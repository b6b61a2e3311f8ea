#pragma once

#include <functional>
#include <mutex>

#include "base/ledger.h"
#include "engine/secrets.h"
#include "onnxtune/options.h"

namespace onnxtune::api {

/// What the engine says, for --log-to-file. With no such file, it does nothing.
class EngineLog {
 public:
  /// Throws InputError if the log would replace a file that must stay.
  explicit EngineLog(const RunOptions& options);

  /// Throws InputError, and then writes nothing, if the log would replace one of `inputs`.
  void protect(std::span<const fs::path> inputs);
  /// See EngineRequest::log.
  std::function<void(std::string_view)> sink();
  void write(std::string_view last_line);

 private:
  fs::path path_;
  engine::Secrets secrets_;
  std::optional<Ledger> ledger_;
  std::mutex mutex_;
  std::string words_;
};

}  // namespace onnxtune::api
