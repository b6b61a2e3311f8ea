#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <ranges>

#include "data/text/components.h"
#include "data/text/unicode.h"

namespace onnxtune::data {
namespace {

/// `tokenizers` reads a score as its digits over a power of ten, which may be off in the last bit.
/// That bit decides between equally good ways to cut a run such as "000000".
double score_as_rust_reads_it(double score) {
  std::array<char, 32> buffer{};
  const auto written =
      std::to_chars(buffer.begin(), buffer.end(), std::abs(score), std::chars_format::scientific);
  const std::string_view number(buffer.begin(), written.ptr);
  std::string digits(number.substr(0, number.find('e')));
  std::erase(digits, '.');
  const int exponent = parse_number<int>(number.substr(number.find('e') + 2)).value_or(0);
  const int decimals =
      static_cast<int>(digits.size()) - 1 + (number.contains("e-") ? exponent : -exponent);
  if (decimals <= 0 || decimals > 22) return score;
  const auto whole = static_cast<double>(parse_number<uint64_t>(digits).value_or(0));
  return std::copysign(whole / std::pow(10.0, decimals), score);
}

/// Cuts a word into the pieces whose scores have the greatest sum.
class Unigram {
 public:
  Unigram(const TokenizerJson& spec, const Vocabulary& vocabulary)
      : vocabulary_(&vocabulary), falls_back_to_bytes_(member_or(spec, "byte_fallback", false)) {
    constexpr double kUnknownPenalty = 10;
    for (const auto& entry : spec.at("vocab").get_ref<const TokenizerJson::array_t&>())
      scores_.push_back(score_as_rust_reads_it(entry.at(1).get<double>()));
    if (scores_.empty()) throw input_error("its vocabulary is empty");
    unknown_score_ = std::ranges::min(scores_) - kUnknownPenalty;
    if (const TokenizerJson& id = optional_member(spec, "unk_id"); !id.is_null())
      unknown_ = token_number(id);
  }

  void operator()(std::string_view word, TokenIds& ids) const {
    const std::vector<Path> paths = best_paths(word);
    std::vector<std::string_view> pieces;
    for (size_t end = word.size(); end > 0;) {
      size_t start = paths[end].start;
      // Unknown characters in a row are one piece.
      while (paths[end].id == unknown_ && start > 0 && paths[start].id == unknown_)
        start = paths[start].start;
      pieces.push_back(word.substr(start, end - start));
      end = start;
    }
    for (const std::string_view piece : std::views::reverse(pieces)) {
      if (const std::optional<int64_t> id = vocabulary_->find(piece)) {
        ids.push_back(*id);
      } else if (!falls_back_to_bytes_ || !vocabulary_->spell_in_bytes(piece, ids)) {
        if (unknown_ < 0) throw input_error("the tokenizer has no token for '{}'", piece);
        ids.push_back(unknown_);
      }
    }
  }

 private:
  /// The best way to reach a byte, by its last piece.
  struct Path {
    double score = 0;
    size_t start = SIZE_MAX;
    int64_t id = 0;
  };

  std::vector<Path> best_paths(std::string_view word) const {
    std::vector<Path> paths(word.size() + 1);
    for_each_character(word, [&](const Character& character) {
      const auto start = static_cast<size_t>(character.bytes.begin() - word.begin());
      const auto offer = [&](size_t size, int64_t id, double score) {
        Path& path = paths[start + size];
        score += paths[start].score;
        if (path.start == SIZE_MAX || score > path.score) path = {score, start, id};
      };
      const size_t longest = std::min(vocabulary_->longest(), word.size() - start);
      for (size_t size = character.bytes.size(); size <= longest; ++size) {
        if (const std::optional<int64_t> id = vocabulary_->find(word.substr(start, size)))
          offer(size, *id, scores_[*id]);
      }
      if (!vocabulary_->find(character.bytes))
        offer(character.bytes.size(), unknown_, unknown_score_);
    });
    return paths;
  }

  const Vocabulary* vocabulary_;
  bool falls_back_to_bytes_;
  std::vector<double> scores_;
  int64_t unknown_ = -1;
  double unknown_score_ = 0;
};

}  // namespace

SubwordModel make_unigram(const TokenizerJson& spec, const Vocabulary& vocabulary) {
  return Unigram(spec, vocabulary);
}

}  // namespace onnxtune::data
