#include "api/engine_log.h"

#include <utility>

#include "base/option_id.h"

namespace onnxtune::api {
namespace {

constexpr OptionId kLogOption("log-to-file");

}  // namespace

EngineLog::EngineLog(const RunOptions& options) : path_(options.compile.log) {
  if (path_.empty()) return;
  secrets_ = about(OptionId("engine"), [&] { return engine::Secrets(options.common.engine); });
  protect(std::array{options.model, options.feed.data.source.path});
  ledger_ = ledger_beside(path_, options.overwrite, kLogOption);
  ledger_->check(path_.filename());
}

void EngineLog::protect(std::span<const fs::path> inputs) {
  if (path_.empty()) return;
  const fs::path path = std::exchange(path_, {});
  check_writable(path, inputs, kLogOption);
  // A run that fails early does not know all its inputs yet, so a binary file is never replaced.
  if (is_file(path) && read_file(path).view.substr(0, 4096).contains('\0'))
    throw input_error("{}: is not a text file; choose another {}", path.string(), kLogOption);
  path_ = path;
}

std::function<void(std::string_view)> EngineLog::sink() {
  if (path_.empty()) return nullptr;
  return [this](std::string_view words) {
    const std::scoped_lock lock(mutex_);
    words_ += words;
  };
}

void EngineLog::write(std::string_view last_line) {
  if (path_.empty() || !ledger_) return;
  ledger_->write(path_.filename(), text("{}{}\n", secrets_.hidden_in(words_), last_line));
}

}  // namespace onnxtune::api
