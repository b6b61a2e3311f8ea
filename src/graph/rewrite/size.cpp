#include "graph/rewrite/size.h"

#include <algorithm>
#include <iterator>
#include <ranges>

namespace onnxtune::graph {

void Size::add(std::vector<size_t> symbols, int64_t coefficient) {
  std::ranges::sort(symbols);
  const int64_t sum = terms_[symbols] += coefficient;
  if (sum == 0) terms_.erase(symbols);
}

Size Size::of_symbol(size_t symbol) {
  Size size;
  size.add({symbol}, 1);
  return size;
}

std::optional<int64_t> Size::number() const {
  if (terms_.empty()) return 0;
  if (terms_.size() > 1 || !terms_.begin()->first.empty()) return std::nullopt;
  return terms_.begin()->second;
}

std::optional<size_t> Size::symbol() const {
  if (terms_.size() != 1) return std::nullopt;
  const auto& [symbols, coefficient] = *terms_.begin();
  return symbols.size() == 1 && coefficient == 1 ? std::optional(symbols.front()) : std::nullopt;
}

bool Size::is_never_negative() const {
  return std::ranges::all_of(std::views::values(terms_), [](int64_t times) { return times > 0; });
}

bool Size::is_modest() const {
  constexpr int64_t kMost = int64_t{1} << 28U;
  return terms_.size() <= 8 && std::ranges::all_of(terms_, [](const auto& term) {
           return term.first.size() <= 8 && term.second >= -kMost && term.second <= kMost;
         });
}

Size Size::operator+(const Size& other) const {
  Size sum = *this;
  for (const auto& [symbols, coefficient] : other.terms_) sum.add(symbols, coefficient);
  return sum;
}

Size Size::operator*(const Size& other) const {
  Size product;
  for (const auto& [own, times] : terms_) {
    for (const auto& [theirs, coefficient] : other.terms_) {
      std::vector<size_t> symbols;
      std::ranges::merge(own, theirs, std::back_inserter(symbols));
      product.add(std::move(symbols), times * coefficient);
    }
  }
  return product;
}

std::optional<Size> Size::divided_by(const Size& divisor) const {
  if (divisor.terms_.size() != 1) return std::nullopt;
  const auto& [theirs, times] = *divisor.terms_.begin();
  Size quotient;
  for (const auto& [own, coefficient] : terms_) {
    if (coefficient % times != 0 || !std::ranges::includes(own, theirs)) return std::nullopt;
    std::vector<size_t> left;
    std::ranges::set_difference(own, theirs, std::back_inserter(left));
    quotient.add(std::move(left), coefficient / times);
  }
  return quotient;
}

}  // namespace onnxtune::graph
