#include <functional>
#include <queue>
#include <tuple>
#include <utility>

#include "data/text/components.h"
#include "data/text/unicode.h"

namespace onnxtune::data {
namespace {

/// Older files write "a b", and newer ones ["a", "b"].
std::pair<std::string, std::string> merged_tokens(const TokenizerJson& merge) {
  if (merge.is_array()) return {merge.at(0).get<std::string>(), merge.at(1).get<std::string>()};
  const auto both = merge.get<std::string>();
  const size_t space = both.find(' ');
  if (space == std::string::npos) throw input_error("the merge '{}' is not two tokens", both);
  return {both.substr(0, space), both.substr(space + 1)};
}

class BytePairEncoding {
 public:
  BytePairEncoding(const TokenizerJson& spec, const Vocabulary& vocabulary)
      : vocabulary_(&vocabulary),
        unknown_(member_or<std::string>(spec, "unk_token", "")),
        prefix_(member_or<std::string>(spec, "continuing_subword_prefix", "")),
        suffix_(member_or<std::string>(spec, "end_of_word_suffix", "")),
        fuses_unknown_(member_or(spec, "fuse_unk", false)),
        falls_back_to_bytes_(member_or(spec, "byte_fallback", false)),
        prefers_whole_words_(member_or(spec, "ignore_merges", false)) {
    if (member_or(spec, "dropout", 0.0) != 0)
      throw input_error("its BPE has a dropout, which makes the tokens random; set that to null");
    size_t rank = 0;
    for (const TokenizerJson& merge : spec.at("merges")) {
      const auto [left, right] = merged_tokens(merge);
      if (left.starts_with("#version") && merge.is_string()) continue;
      const std::string joined = left + right.substr(std::min(prefix_.size(), right.size()));
      merges_[pair_key(vocabulary.at(left), vocabulary.at(right))] = {rank++,
                                                                      vocabulary.at(joined)};
    }
  }

  void operator()(std::string_view word, TokenIds& ids) const {
    if (const auto whole = prefers_whole_words_ ? vocabulary_->find(word) : std::nullopt) {
      ids.push_back(*whole);
    } else {
      ids.append_range(merged(symbols_of(word)));
    }
  }

 private:
  struct Merge {
    size_t rank = 0;
    int64_t id = 0;
  };
  static constexpr int64_t kMergedAway = -1;

  static uint64_t pair_key(int64_t left, int64_t right) {
    return (static_cast<uint64_t>(left) << 32U) | static_cast<uint64_t>(right);
  }

  TokenIds symbols_of(std::string_view word) const {
    TokenIds symbols;
    bool unknown_waits = false;
    const auto end_unknown = [&] {
      if (std::exchange(unknown_waits, false)) symbols.push_back(vocabulary_->at(unknown_));
    };
    for_each_character(word, [&](const Character& character) {
      std::string symbol(character.bytes);
      if (character.bytes.begin() != word.begin()) symbol.insert(0, prefix_);
      if (character.bytes.end() == word.end()) symbol += suffix_;
      if (const std::optional<int64_t> id = vocabulary_->find(symbol)) {
        end_unknown();
        symbols.push_back(*id);
      } else if (!falls_back_to_bytes_ || !vocabulary_->spell_in_bytes(symbol, symbols)) {
        if (!fuses_unknown_) end_unknown();
        unknown_waits = !unknown_.empty();
      }
    });
    end_unknown();
    return symbols;
  }

  /// Applies the merge of the lowest rank, leftmost first, until none is left.
  TokenIds merged(TokenIds symbols) const {
    const size_t end = symbols.size();
    std::vector<size_t> next(end);
    std::vector<size_t> previous(end);
    const auto merge_at = [&](size_t left) -> const Merge* {
      if (left == end || symbols[left] == kMergedAway || next[left] == end) return nullptr;
      const auto found = merges_.find(pair_key(symbols[left], symbols[next[left]]));
      return found == merges_.end() ? nullptr : &found->second;
    };
    using Offer = std::tuple<size_t, size_t, int64_t>;  // The rank, the place and the result.
    std::priority_queue<Offer, std::vector<Offer>, std::greater<>> offers;
    const auto offer = [&](size_t left) {
      if (const Merge* merge = merge_at(left)) offers.emplace(merge->rank, left, merge->id);
    };
    for (size_t i = 0; i < end; ++i) {
      next[i] = i + 1;
      previous[i] = i == 0 ? end : i - 1;
      offer(i);
    }
    while (!offers.empty()) {
      const auto [rank, left, id] = offers.top();
      offers.pop();
      const Merge* merge = merge_at(left);
      if (!merge || merge->id != id) continue;  // A neighbour has changed since.
      symbols[left] = id;
      symbols[next[left]] = kMergedAway;
      next[left] = next[next[left]];
      if (next[left] != end) previous[next[left]] = left;
      offer(previous[left]);
      offer(left);
    }
    std::erase(symbols, kMergedAway);
    return symbols;
  }

  const Vocabulary* vocabulary_;
  std::string unknown_;  ///< Without one, unknown characters are dropped.
  std::string prefix_;
  std::string suffix_;
  bool fuses_unknown_;
  bool falls_back_to_bytes_;
  bool prefers_whole_words_;
  std::unordered_map<uint64_t, Merge> merges_;
};

}  // namespace

SubwordModel make_bpe(const TokenizerJson& spec, const Vocabulary& vocabulary) {
  return BytePairEncoding(spec, vocabulary);
}

}  // namespace onnxtune::data
