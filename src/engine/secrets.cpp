#include "engine/secrets.h"

#include <algorithm>
#include <regex>

#include "base/option_id.h"
#include "base/text.h"
#include "engine/spec.h"

namespace onnxtune::engine {
namespace {

constexpr std::string_view kHidden = "...";
/// Shorter words would match all over a message.
constexpr size_t kShortestSecret = 3;

/// Empty if the command begins with anything else, such as a variable's value.
std::string_view program_of(std::string_view command) {
  const std::string_view first = command.substr(0, command.find_first_of(" \t\n"));
  const auto is_plain = [](unsigned char c) {
    return std::isalnum(c) != 0 || std::string_view("+-./_~").contains(static_cast<char>(c));
  };
  return std::ranges::all_of(first, is_plain) ? first : "";
}

/// The parts of `words` that the shell or a program may take on their own.
std::vector<std::string> pieces_of(std::string_view words) {
  std::vector<std::string> pieces;
  for (const std::string_view separators : {" \t\n'\"", " \t\n'\"=", " \t\n'\"=:@,;&|?<>()"}) {
    for (size_t start = 0; start < words.size();) {
      const size_t end = std::min(words.find_first_of(separators, start), words.size());
      pieces.emplace_back(words.substr(start, end - start));
      start = end + 1;
    }
  }
  return pieces;
}

}  // namespace

std::string public_value(std::string_view key, std::string_view value) {
  static const std::string words = "key|token|secret|passw|credential|auth";
  static const std::regex secret_key(words, std::regex::icase);
  static const std::regex setting(text(R"(((?:{})[\w.-]*=)[^,]*)", words), std::regex::icase);
  static const std::regex user(R"((^|://)[^/\s]*@)");
  static const std::regex query(R"((://[^\s?]*\?)\S*)");
  if (std::regex_search(key.begin(), key.end(), secret_key)) return std::string(kHidden);
  if (key == "cc" && program_of(value) != value)
    return std::string(trim(text("{} {}", program_of(value), kHidden)));
  const std::string shown =
      std::regex_replace(std::regex_replace(std::string(value), user, "$1...@"), query, "$1...");
  return std::regex_replace(shown, setting, "$1...");
}

std::string public_spec(std::string_view spec) {
  const EngineSpec parsed = parse_engine_spec(spec);
  if (parsed.name == "exec") {
    const std::string_view program = program_of(parsed.command);
    if (program == parsed.command) return std::string(spec);
    return text("exec:{}", trim(text("{} {}", program, kHidden)));
  }
  std::vector<std::string> options;
  bool hides = false;
  for (const auto& [key, value] : parsed.options) {
    const std::string shown = public_value(key, value);
    hides = hides || shown != value;
    options.push_back(text("{}={}", key, shown));
  }
  return hides ? text("{}:{}", parsed.name, join(options, ",")) : std::string(spec);
}

Secrets::Secrets(std::string_view spec) {
  const EngineSpec parsed = parse_engine_spec(spec);
  words_ = pieces_of(std::string_view(parsed.command).substr(program_of(parsed.command).size()));
  for (const auto& [key, value] : parsed.options) {
    const std::string shown = public_value(key, value);
    for (std::string& piece : pieces_of(value)) {
      if (!shown.contains(piece)) words_.push_back(std::move(piece));
    }
  }
  std::erase_if(words_, [](const std::string& word) {
    return word.size() < kShortestSecret || word == "onnxtune" || word == "worker" ||
           word == long_flag(OptionId("engine")) || is_engine_name(word);
  });
  std::ranges::stable_sort(words_, std::greater(), &std::string::size);
}

std::string Secrets::hidden_in(std::string_view message) const {
  const auto is_letter = [&](size_t at) {
    return at < message.size() && std::isalnum(static_cast<unsigned char>(message[at])) != 0;
  };
  std::string shown;
  for (size_t at = 0; at < message.size();) {
    const auto word = std::ranges::find_if(words_, [&](const std::string& secret) {
      // A short secret inside a longer word is a coincidence, and is left alone.
      return message.substr(at).starts_with(secret) &&
             (secret.size() > 5 || (!is_letter(at - 1) && !is_letter(at + secret.size())));
    });
    shown += word == words_.end() ? message.substr(at, 1) : kHidden;
    at += word == words_.end() ? 1 : word->size();
  }
  return shown;
}

}  // namespace onnxtune::engine
