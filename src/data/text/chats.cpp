#include "data/text/chats.h"

#include <algorithm>
#include <array>
#include <map>
#include <utility>

#include "base/error.h"
#include "base/json.h"
#include "data/text/text_table.h"

namespace onnxtune::data {
namespace {

/// If so many fail before any works, the fault is not that of a few chats.
constexpr size_t kMostFailedChats = 100;

bool is_chat_message(const Json& value) {
  return value.contains("role") || (value.contains("from") && value.contains("value"));
}

/// Null if the record is no chat.
const Json* message_list(const Json& record) {
  const Json* list = &record;
  for (const char* key : {"conversation", "conversations", "messages"}) {
    if (record.contains(key) && record[key].is_array()) list = &record[key];
  }
  return list->is_array() && !list->empty() && is_chat_message(list->front()) ? list : nullptr;
}

std::string message_text(const Json& content) {
  if (content.is_string()) return content.get<std::string>();
  if (!content.is_array()) throw input_error("a message has no text as its content");
  std::string whole;
  for (const Json& part : content) {
    if (!part.contains("text") || !part["text"].is_string())
      throw input_error("a message has a part that is not text");
    whole += part["text"].get<std::string>();
  }
  return whole;
}

Json with_role_and_content(Json message) {
  if (!is_chat_message(message)) throw input_error("a message has no role");
  if (!message.contains("role")) {
    Json role = message["from"];
    if (role == "human") role = "user";
    if (role == "gpt") role = "assistant";
    message = Json{{"role", role}, {"content", message["value"]}};
  }
  // A table that is saved as JSON gives every message every key, and templates ask which it has.
  Json kept = Json::object();
  for (const auto& [key, value] : message.items()) {
    if (!value.empty()) kept[key] = value;
  }
  if (!kept.value("role", Json()).is_string()) throw input_error("a message has no role");
  if (kept.contains("tool_calls")) throw input_error("calls of tools are not supported");
  kept["content"] = message_text(kept.value("content", Json()));
  return kept;
}

Json messages_in(const Json& record) {
  const Json* const list = message_list(record);
  if (!list) {
    throw input_error(
        R"(is not a chat, as in {{"messages": [{{"role": "user", "content": "Hello"}}]}})");
  }
  Json messages = Json::array();
  for (const Json& message : *list) messages.push_back(with_role_and_content(message));
  return messages;
}

/// The first place of each role that templates do not expect. Many drop its messages silently.
using OddRoles = std::map<std::string, std::string>;

void note_odd_roles(const Json& messages, const std::string& place, OddRoles& odd) {
  constexpr std::array<std::string_view, 5> kRoles{"system", "developer", "user", "assistant",
                                                   "tool"};
  for (const Json& message : messages) {
    const auto role = message["role"].get<std::string>();
    if (!std::ranges::contains(kRoles, role)) odd.try_emplace(role, place);
  }
}

void warn_of_odd_roles(const OddRoles& odd, std::vector<std::string>& warnings) {
  if (odd.empty()) return;
  std::vector<std::string> roles;
  for (const auto& [role, place] : odd) roles.push_back(text("'{}' ({})", role, place));
  warnings.push_back(text("the chat template may know only system, user and assistant, not {}",
                          join_some(roles, 3)));
}

/// Whether the file is one list of records, unlike a file with a list of messages on each line.
bool is_list_of_records(std::string_view contents) {
  contents = trim(contents);
  if (!contents.starts_with('[')) return false;
  const size_t end = contents.find('\n');
  return end == std::string_view::npos || !Json::accept(contents.substr(0, end));
}

/// Calls `visit` with the place and the JSON of each record that `share` takes.
template <typename Visit>
void for_each_chat_record(std::string_view contents, EvenShare share, const Visit& visit) {
  if (!is_list_of_records(contents)) {
    for (const JsonLine& record : split_json_lines(contents)) {
      if (!share.takes(record.json.size())) continue;
      const std::string place = text("line {}", record.line);
      visit(place, about(place, [&] { return parse_json(std::string(record.json)); }));
    }
    return;
  }
  Json list = parse_json(std::string(contents));
  if (message_list(list)) list = Json::array({list});
  for (size_t i = 0; i < list.size(); ++i) {
    if (share.takes(contents.size() / list.size())) visit(text("entry {}", i + 1), list[i]);
  }
}

}  // namespace

bool holds_chats(std::string_view contents) {
  contents = trim(contents);
  const bool is_list = is_list_of_records(contents);
  if (!is_list && !contents.starts_with('{') && !contents.starts_with('[')) return false;
  const std::string_view first = is_list ? contents : first_json_record(contents);
  const bool names_roles = first.contains(R"("role")") || first.contains(R"("from")");
  if (!names_roles || !Json::accept(first)) return false;
  const Json record = parse_json(std::string(first));
  return message_list(record) || (is_list && !record.empty() && message_list(record.front()));
}

TokenWindows read_chats(std::string_view contents, const ChatTemplate& chat_template,
                        const Tokenizer& tokenizer, size_t max_tokens) {
  TokenWindows chats;
  std::vector<InputError> failures;
  OddRoles odd_roles;
  size_t cut = 0;
  const EvenShare share(contents.size());
  for_each_chat_record(contents, share, [&](const std::string& place, const Json& record) {
    try {
      const Json messages = messages_in(record);
      note_odd_roles(messages, place, odd_roles);
      std::vector<int64_t> ids = tokenizer.encode_bare(chat_template.render(messages));
      if (ids.size() < 2) throw input_error("has under two tokens");
      if (ids.size() > max_tokens) ++cut;
      ids.resize(std::min(ids.size(), max_tokens));
      chats.rows.push_back({place, std::move(ids)});
    } catch (const InputError& error) {
      failures.push_back(input_error("{}: {}", place, error));
    }
    if (chats.rows.empty() && failures.size() == kMostFailedChats)
      throw input_error("{}", failures.front());
  });
  if (failures.size() > chats.rows.size()) throw input_error("{}", failures.front());
  share.warn(chats.warnings);
  warn_of_odd_roles(odd_roles, chats.warnings);
  if (!failures.empty()) {
    chats.warnings.push_back(
        text("skipped {}, such as {}", counted(failures.size(), "chat"), failures.front()));
  }
  if (cut > 0) {
    chats.warnings.push_back(text("cut {} to {}; @max-tokens keeps more", counted(cut, "chat"),
                                  counted(max_tokens, "token")));
  }
  return chats;
}

}  // namespace onnxtune::data
