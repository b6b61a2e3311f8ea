#pragma once

#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#pragma GCC visibility push(default)
namespace onnxtune::results {

/// A map from names that keeps its entries in the order in which they were added.
template <typename T>
struct Named : std::vector<std::pair<std::string, T>> {
  using std::vector<std::pair<std::string, T>>::vector;

  /// Null if there is no such entry.
  const T* find(std::string_view name) const {
    for (const auto& [key, value] : *this) {
      if (key == name) return &value;
    }
    return nullptr;
  }
  bool contains(std::string_view name) const { return find(name) != nullptr; }

  /// Throws std::out_of_range if there is no such entry.
  const T& operator[](std::string_view name) const {
    if (const T* value = find(name)) return *value;
    throw std::out_of_range("no entry is named " + std::string(name));
  }

  /// Adds an entry, or replaces the one of that name.
  T& set(std::string_view name, T value) {
    for (auto& [key, held] : *this) {
      if (key == name) return held = std::move(value);
    }
    return this->emplace_back(name, std::move(value)).second;
  }
};

}  // namespace onnxtune::results
#pragma GCC visibility pop
