#pragma once

#include <functional>

namespace onnxtune::cli {

/// From now on, a signal that ends the program has its temporary files removed first.
void tidy_up_on_signals();

/// Returns what says whether SIGINT or SIGTERM came. A second signal ends the program at once, and
/// the journal survives that too.
std::function<bool()> catch_interrupts();

}  // namespace onnxtune::cli
