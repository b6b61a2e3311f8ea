#pragma once

#include <utility>
#include <vector>

#include "base/error.h"

namespace onnxtune::inline base {

/// One object for each enumerator of `Key`. The file that defines an object also registers it, so
/// adding one takes that file and the enumerator.
template <typename Key, typename Entry>
class Registry {
 public:
  /// Define one at namespace scope.
  template <typename Type>
  class Add {
   public:
    template <typename... Parameters>
    explicit Add(Key key, Parameters... arguments) noexcept : entry_(arguments...) {
      const size_t index = std::to_underlying(key);
      if (entries().size() <= index) entries().resize(index + 1);
      entries()[index] = &entry_;
    }

   private:
    Type entry_;
  };

  static const Entry& at(Key key) {
    const Entry* entry = entries().at(std::to_underlying(key));
    ensure(entry != nullptr, "an entry for each enumerator");
    return *entry;
  }

  static size_t size() { return entries().size(); }

  /// In the order of the enumerators.
  static std::vector<Key> keys() {
    std::vector<Key> all;
    for (size_t i = 0; i < size(); ++i) all.push_back(static_cast<Key>(i));
    return all;
  }

 private:
  static std::vector<const Entry*>& entries() {
    static std::vector<const Entry*> all;
    return all;
  }
};

}  // namespace onnxtune::inline base
