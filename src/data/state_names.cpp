#include "data/state_names.h"

#include <regex>

#include "base/text.h"

namespace onnxtune::data {

bool is_named_as_state(const ValueInfo& value) {
  static const std::regex names(
      "state|hidden|recurrent|rnn|lstm|gru|memory|cache|past|present|"
      "(^|[^a-z])[hc][nxt]?($|[^a-z])");
  return std::regex_search(lower_case(value.name.substr(0, 256)), names);
}

}  // namespace onnxtune::data
