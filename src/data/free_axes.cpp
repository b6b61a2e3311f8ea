#include "data/free_axes.h"

#include <array>
#include <ranges>
#include <regex>

#include "base/text.h"

namespace onnxtune::data {
namespace {

constexpr size_t kMostValues = size_t{1} << 25U;
/// An axis is only tried at many times its size in inputs as small as tokens or sound.
constexpr size_t kMostValuesOfLong = size_t{1} << 18U;
constexpr int64_t kLongFactor = 12;

struct Term {
  int64_t factor = 1;
  std::string axis;  ///< Empty for a constant.
};

/// "2*a + b - 1", as torch and optimum write it. Any other text is the name of one axis.
std::vector<Term> terms_of(const std::string& symbol) {
  static const std::regex term(R"((^| \+ | - )(?:(\d{1,9})\b\*?)?([A-Za-z_]\w*)?)");
  std::vector<Term> terms;
  size_t read = 0;
  for (auto at = std::sregex_iterator(symbol.begin(), symbol.end(), term);
       at != std::sregex_iterator(); ++at) {
    const int64_t factor = parse_number<int64_t>(at->str(2)).value_or(1);
    terms.push_back({at->str(1) == " - " ? -factor : factor, at->str(3)});
    read += at->length();
  }
  return read == symbol.size() ? terms : std::vector<Term>{{1, symbol}};
}

size_t count_values(std::span<const ValueInfo> inputs) {
  size_t count = 0;
  for (const ValueInfo& input : inputs)
    count += std::min(checked_byte_size(input.sizes(), 1).value_or(SIZE_MAX), kMostValues + 1);
  return count;
}

/// No size is 3, which a bridge between layouts could take for the channels.
int64_t odd_size_beside(int64_t size) { return size + size / 4 * 2 + (size % 2 == 0 ? 3 : 4); }

}  // namespace

FreeAxes::FreeAxes(std::span<const ValueInfo> inputs) : inputs_(std::from_range, inputs) {
  static const std::regex traced(R"((s|u|unk__)\d+)");
  for (ValueInfo& input : inputs_) {
    if (!input.dims) continue;
    std::vector<Dim>& dims = *input.dims;
    for (auto&& [place, dim] : std::views::enumerate(dims)) {
      if (dim.fixed()) continue;
      const std::string title = text("axis {} of '{}'", place, input.name);
      const bool is_first = place == 0 && dims.size() > 1;
      if (dim.symbol.empty() || dim.symbol.starts_with("unk__"))
        dim.symbol = is_first ? "batch" : title;
      for (const Term& term : terms_of(dim.symbol)) {
        if (term.axis.empty()) continue;
        axes_.try_emplace(term.axis, std::regex_match(term.axis, traced) ? title : term.axis,
                          is_first);
      }
    }
  }
}

std::vector<ValueInfo> FreeAxes::resolved(const AxisSizes& sizes) const {
  std::vector<ValueInfo> inputs = inputs_;
  const auto is_known = [&](const Term& term) {
    return term.axis.empty() || sizes.contains(term.axis);
  };
  for (ValueInfo& input : inputs) {
    if (!input.dims) continue;
    for (Dim& dim : *input.dims) {
      if (dim.fixed()) continue;
      const std::vector<Term> terms = terms_of(dim.symbol);
      if (!std::ranges::all_of(terms, is_known)) continue;
      dim = {.size = 0};
      for (const Term& term : terms)
        dim.size += term.factor * (term.axis.empty() ? 1 : sizes.at(term.axis));
    }
  }
  return inputs;
}

std::optional<std::vector<ValueInfo>> FreeAxes::at(const AxisSizes& sizes) const {
  std::vector<ValueInfo> inputs = resolved(sizes);
  if (!std::ranges::all_of(inputs, &ValueInfo::is_fixed) || count_values(inputs) > kMostValues)
    return std::nullopt;
  return inputs;
}

AxisSizes FreeAxes::sizes_in(const Tensors& feed) const {
  AxisSizes sizes;
  for (const auto& [input, tensor] : std::views::zip(inputs_, feed)) {
    if (!input.dims) continue;
    for (const auto& [dim, size] : std::views::zip(*input.dims, tensor.shape())) {
      if (!dim.fixed() && axes_.contains(dim.symbol)) sizes[dim.symbol] = size;
    }
  }
  return sizes;
}

std::vector<ValueInfo> FreeAxes::with_shapes(
    std::span<const std::pair<std::string, std::vector<int64_t>>> shapes) const {
  FreeAxes fixed = *this;
  AxisSizes sizes;
  for (const auto& [name, shape] : shapes) {
    for (ValueInfo& input : fixed.inputs_) {
      if (!input.dims || (!name.empty() && input.name != name)) continue;
      for (const auto& [dim, size] : std::views::zip(*input.dims, shape)) {
        if (!dim.fixed()) sizes[dim.symbol] = size;
      }
      input.dims = fixed_dims(shape);
    }
  }
  return fixed.resolved(sizes);
}

std::vector<AxisSizes> FreeAxes::first_sizes(const SizeHints& hints) const {
  std::vector<AxisSizes> all;
  for (const int64_t usual : {32, 224, 8, 16000}) {
    for (const int64_t batch : {2, 1}) {
      AxisSizes sizes;
      for (const auto& [name, axis] : axes_) {
        const int64_t guess = axis.is_batch ? batch : usual;
        sizes[name] = hints.contains(name) ? hints.at(name).front() : guess;
      }
      if (!std::ranges::contains(all, sizes)) all.push_back(std::move(sizes));
    }
  }
  return all;
}

std::vector<AxisSizes> FreeAxes::other_sizes(const AxisSizes& first, const SizeHints& hints) const {
  std::vector<AxisSizes> all;
  const auto add = [&](const AxisSizes& sizes) {
    if (sizes != first && !std::ranges::contains(all, sizes)) all.push_back(sizes);
  };
  std::array together{first, first};
  for (const auto& [name, axis] : axes_) {
    const int64_t size = first.at(name);
    std::vector<int64_t> others{1, axis.is_batch ? size + 1 : odd_size_beside(size)};
    if (hints.contains(name)) others.append_range(hints.at(name));
    AxisSizes changed = first;
    if (!axis.is_batch) {
      together[0][name] = others[1];
      together[1][name] = others.emplace_back(2 * size);
      changed[name] = kLongFactor * size;
      if (count_values(resolved(changed)) <= kMostValuesOfLong) others.push_back(changed[name]);
    }
    for (const int64_t other : others) {
      changed[name] = other;
      add(changed);
    }
  }
  std::ranges::for_each(together, add);
  return all;
}

}  // namespace onnxtune::data
