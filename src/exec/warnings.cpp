#include "exec/warnings.h"

#include <algorithm>

#include "base/text.h"

namespace onnxtune::exec {

void Warnings::warn(std::string_view message) {
  const std::scoped_lock lock(mutex_);
  std::string line = one_line(message);
  if (std::ranges::contains(given_, line)) return;
  if (listener_) listener_(line);
  given_.push_back(std::move(line));
}

std::vector<std::string> Warnings::all() const {
  const std::scoped_lock lock(mutex_);
  return given_;
}

}  // namespace onnxtune::exec
