#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>

#include "onnxtune/onnxtune.h"
#include "options/table.h"

namespace onnxtune::cli {

enum ExitStatus : std::uint8_t {
  kDone = 0,
  kCheckFailed = 1,
  kBadInput = 2,
  kEngineFailed = 3,
  kOurBug = 70,
};

/// Results on stdout; progress, warnings and errors on stderr.
class Console {
 public:
  explicit Console(const options::Invocation& invocation) : invocation_(&invocation) {}

  /// Routes a command's progress and warnings here. A terminal gets bars, and a log a line now and
  /// then.
  void attach(CommonOptions& options);
  ExitStatus finish(const Result& result);
  void error(std::string_view message);

 private:
  void draw(std::string_view stage, size_t done, size_t total);
  void log(std::string_view stage, size_t done, size_t total);
  void clear();

  const options::Invocation* invocation_;
  std::string stage_;  ///< Empty while no bar is on the screen.
  std::chrono::steady_clock::time_point drawn_;
};

}  // namespace onnxtune::cli
