#pragma once

#include <functional>

namespace onnxtune::cli {

/// Returns what says whether SIGINT or SIGTERM came. A second signal ends the program at once, and
/// the journal survives that too.
std::function<bool()> catch_interrupts();

}  // namespace onnxtune::cli
