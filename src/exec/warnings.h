#pragma once

#include <functional>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

namespace onnxtune::exec {

/// The warnings of one command. Thread-safe.
class Warnings {
 public:
  using Listener = std::function<void(std::string_view message)>;

  explicit Warnings(Listener listener = {}) : listener_(std::move(listener)) {}

  /// A message that was already given is dropped.
  void warn(std::string_view message);
  std::vector<std::string> all() const;

 private:
  Listener listener_;
  mutable std::mutex mutex_;
  std::vector<std::string> given_;
};

}  // namespace onnxtune::exec
