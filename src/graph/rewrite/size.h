#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

namespace onnxtune::graph {

/// The size of an axis, as a polynomial in symbols that stand for sizes only known at run time.
class Size {
 public:
  /// The symbols of each product, sorted, and its coefficient.
  using Terms = std::map<std::vector<size_t>, int64_t>;

  // NOLINTNEXTLINE(google-explicit-constructor): a number is a size.
  Size(int64_t number = 0) { add({}, number); }
  static Size of_symbol(size_t symbol);

  const Terms& terms() const { return terms_; }
  std::optional<int64_t> number() const;
  std::optional<size_t> symbol() const;
  bool is_never_negative() const;
  /// Whether it can be added to and multiplied by another such without overflow.
  bool is_modest() const;

  Size operator+(const Size& other) const;
  Size operator*(const Size& other) const;
  /// Nothing unless the divisor is one product, and leaves no remainder.
  std::optional<Size> divided_by(const Size& divisor) const;
  auto operator<=>(const Size&) const = default;

 private:
  void add(std::vector<size_t> symbols, int64_t coefficient);

  Terms terms_;
};

using Sizes = std::vector<Size>;

}  // namespace onnxtune::graph
