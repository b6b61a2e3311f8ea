#pragma once

#include <string>
#include <string_view>
#include <vector>

// Reports are made to be mailed, and an --engine may hold passwords: in the arguments of a command,
// in a URL, or as an option. None of those goes into a message or a file.

namespace onnxtune::engine {

/// The spec with "..." for each such part, as in "exec:ssh ...". One that has none is unchanged.
std::string public_spec(std::string_view spec);

/// The same for the value of one option.
std::string public_value(std::string_view key, std::string_view value);

/// The words of a spec that an engine may repeat, as in its errors.
class Secrets {
 public:
  explicit Secrets(std::string_view spec = {});

  /// With "..." for each of them.
  std::string hidden_in(std::string_view message) const;

 private:
  std::vector<std::string> words_;  ///< The longest first.
};

}  // namespace onnxtune::engine
