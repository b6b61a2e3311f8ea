#include "cli/console.h"

#include <unistd.h>

#include <indicators/progress_bar.hpp>
#include <iostream>

#include "base/text.h"

namespace onnxtune::cli {
namespace {

bool can_redraw() { return isatty(STDERR_FILENO) != 0 && from_environment("TERM") != "dumb"; }

/// One write, so that the lines of several ranks do not mix. See https://no-color.org.
void print_labelled(std::string_view label, int colour, std::string_view message) {
  const bool coloured = can_redraw() && from_environment("NO_COLOR").empty();
  std::cerr << (coloured ? text("\x1b[1;{}m{}:\x1b[0m {}\n", colour, label, message)
                         : text("{}: {}\n", label, message));
}

constexpr std::chrono::seconds kLogInterval{15};
constexpr int kRed = 31;
constexpr int kYellow = 33;

}  // namespace

void Console::attach(CommonOptions& options) {
  options.on_warning = [this](std::string_view message) {
    clear();
    print_labelled("warning", kYellow, message);
  };
  if (invocation_->quiet) return;
  drawn_ = std::chrono::steady_clock::now();
  options.on_progress = std::bind_front(can_redraw() ? &Console::draw : &Console::log, this);
}

void Console::log(std::string_view stage, size_t done, size_t total) {
  const auto now = std::chrono::steady_clock::now();
  if (now - drawn_ < kLogInterval) return;
  drawn_ = now;
  std::cerr << text("{}: {}/{}\n", stage, done, total);
}

void Console::draw(std::string_view stage, size_t done, size_t total) {
  const auto now = std::chrono::steady_clock::now();
  if (stage == stage_ && now - drawn_ < std::chrono::milliseconds(80)) return;
  stage_ = stage;
  drawn_ = now;

  namespace option = indicators::option;
  // A bar that completes ends its line, and the stages are to share one.
  constexpr size_t kTicks = 1000;
  indicators::ProgressBar bar(
      option::BarWidth{30}, option::MaxProgress{kTicks}, option::PrefixText{text("{:<24}", stage)},
      option::PostfixText{text("{}/{}", done, total)}, option::Stream{std::cerr});
  bar.set_progress(done * (kTicks - 1) / std::max<size_t>(total, 1));
}

void Console::clear() {
  if (!stage_.empty()) std::cerr << "\r\x1b[K";
  stage_.clear();
}

ExitStatus Console::finish(const Result& result) {
  // The first rank speaks for all. Were another to fail, a launcher might end the first too soon.
  if (result.json.empty() && result.summary.empty()) return kDone;
  clear();
  if (!(std::cout << (invocation_->json ? result.json : result.summary)).flush()) {
    error("the result cannot be written to stdout");
    return kBadInput;
  }
  if (result.outcome == Outcome::kDone) return kDone;
  error(result.failure);
  return result.outcome == Outcome::kEngineFailed ? kEngineFailed : kCheckFailed;
}

void Console::error(std::string_view message) {
  clear();
  print_labelled("error", kRed, one_line(message));
}

}  // namespace onnxtune::cli
