#pragma once

#include <string_view>

#include "data/text/chat_template.h"
#include "data/text/token_windows.h"
#include "data/text/tokenizer.h"

// Files of chats. See docs/text.md. Lines must end in \n alone.

namespace onnxtune::data {

/// Going by its first record. Throws InputError if that is nested too deep.
bool holds_chats(std::string_view contents);

/// A row for each chat, and at least one. Throws InputError, naming the line.
TokenWindows read_chats(std::string_view contents, const ChatTemplate& chat_template,
                        const Tokenizer& tokenizer, size_t max_tokens);

}  // namespace onnxtune::data
