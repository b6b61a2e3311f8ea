#include "fuzz/parsers.h"

#include <array>

#include "api/hub.h"
#include "base/error.h"
#include "base/indices.h"
#include "base/process.h"
#include "base/tensor_proto.h"
#include "data/annotations/annotations.h"
#include "data/annotations/yolo_config.h"
#include "data/image/config.h"
#include "data/image/image.h"
#include "data/labels.h"
#include "data/table.h"
#include "data/text/components.h"
#include "data/text/corpus.h"
#include "data/text/jinja/parser.h"
#include "data/text/jinja/render.h"
#include "data/text/token_decoder.h"
#include "data/text/tokenizer.h"
#include "data/text/unicode.h"
#include "engine/protocol.h"
#include "engine/spec.h"
#include "formats/plan_file.h"
#include "support/npy.h"
#include "target/target.h"

namespace onnxtune::test {
namespace {

void parse_labels(std::string_view contents) {
  data::Listing listing{.row_name = [](size_t) { return ""; }};
  data::for_each_row(contents, [&](const data::TableRow& row) { listing.labels.add(row.label); });
  listing.rows = listing.labels.size();
  listing.labels.decode_one_hot();
  data::ClassIndex({&listing, 1}).of(listing, indices(listing.rows));
}

void parse_label_array(const std::string& contents) {
  const Tensor array = parse_npy(Bytes::own(contents));
  if (array.size() == 0) return;
  data::LabelColumn labels;
  labels.add_rows(array);
  labels.decode_one_hot();
}

void parse_reply(std::string_view stream) {
  try {
    tensors_in(engine::MessageReader().next([&](std::span<char> buffer) {
      if (stream.empty()) throw PeerFailure("ended");
      const size_t count = stream.copy(buffer.data(), buffer.size());
      stream.remove_prefix(count);
      return count;
    }));
  } catch (const PeerFailure& failure) {
    throw InputError(failure.what());
  } catch (const Json::exception& error) {
    throw InputError(error.what());
  }
}

void prepare_as_configured(const std::string& contents) {
  const data::ImageRecipe recipe = data::parse_image_config(contents);
  const data::Sides sides = recipe.framing.sides.value_or(data::Sides());
  if (sides.width * sides.height > 100'000) return;  // It would only be slow.
  const data::Image image = data::blank_image(7, 5, 3);
  if (!recipe.framing.apply) {
    fit(image, sides, recipe.fit, recipe.filter);
  } else if (recipe.framing.sides) {
    recipe.framing.apply(image, recipe.filter);
    recipe.framing.frame(sides_of(image));
  }
}

/// The second byte names the kind of file.
bool parse_annotations(std::string_view input) {
  if (input.empty()) return false;
  const std::string_view contents = input.substr(1);
  switch (input.front()) {
    case 'c': return data::parse_coco(contents).has_value();
    case 'y': data::parse_yolo(contents); break;
    case 'd': data::parse_yolo_config(std::string(contents)); break;
    case 'v': data::parse_voc(contents); break;
    case 'm': {
      const data::Sides sides = data::image_sides(contents);
      if (sides.width * sides.height > 100'000) return false;  // It would only be slow.
      data::parse_mask(contents);
      break;
    }
    default: return false;
  }
  return true;
}

constexpr std::string_view kSampleText = "Ab  a\u0301b's 12,\n[MASK] \u4e2d\ufb01\U0001f600 ";

/// The file, and after a zero byte, if there is one, a text.
void tokenize(std::string_view input) {
  const size_t end = std::min(input.find('\0'), input.size());
  const data::Tokenizer tokenizer(input.substr(0, end));
  const std::string own(input.substr(end));
  tokenizer.encode_pair(kSampleText, own, {.max_tokens = 12, .keeps_end = own.size() % 2 == 1});
  tokenizer.encode_words(std::array<std::string, 3>{"ab", "", own});
}

/// The pattern, and after a line break, if there is one, a text.
void match_pattern(std::string_view input) {
  require_utf8(input);
  const size_t end = std::min(input.find('\n'), input.size());
  const auto pattern = data::TextPattern::regex(input.substr(0, end));
  for (const std::string_view subject : {kSampleText, input.substr(end)}) {
    for (const std::string_view match : pattern.find_all(subject))
      ensure(data::is_unicode(match), "a match of whole characters");
  }
}

void parse_corpus(std::string_view contents, std::string_view extension) {
  const data::TextTable table = data::read_text_table(std::string(contents), extension, {});
  data::ModelConfig config{.multi_label = contents.contains("labels")};
  if (!contents.contains("LABEL_")) config.class_names = {"O", "B-PER", "I-PER"};
  ensure(!data::read_corpus(table, {}, config).samples.empty(), "a sample in every corpus");
}

void render_chat(std::string_view source) {
  const Json message{{"role", "user"}, {"content", kSampleText}};
  const std::string rendered = data::jinja::render(data::jinja::parse_template(std::string(source)),
                                                   {{"messages", Json::array({message, message})}});
  ensure(data::is_unicode(rendered), "a chat in UTF-8");
}

void decode_tokens(std::string_view json) {
  const std::string decoded =
      data::TokenDecoder(json).decode(std::array<int64_t, 6>{3, 0, 1, 2, 1, 4});
  ensure(data::is_unicode(decoded), "decoded text in UTF-8");
}

/// The second byte names the kind of file.
bool parse_text(std::string_view input) {
  if (input.empty()) return false;
  const std::string_view contents = input.substr(1);
  switch (input.front()) {
    case 'k': tokenize(contents); break;
    case 'd': decode_tokens(contents); break;
    case 'h': render_chat(contents); break;
    case 'r': match_pattern(contents); break;
    case 'm': data::precompiled_normalizer(std::string(contents))(kSampleText); break;
    case 'p': parse_corpus(contents, ".txt"); break;
    case 'c': parse_corpus(contents, ".csv"); break;
    case 't': parse_corpus(contents, ".tsv"); break;
    case 'j': parse_corpus(contents, ".jsonl"); break;
    case 'n': parse_corpus(contents, ".conll"); break;
    default: return false;
  }
  return true;
}

}  // namespace

bool parse_any(std::string_view input) {
  if (input.empty()) return false;
  const std::string contents(input.substr(1));
  try {
    switch (input.front()) {
      case 'A': return parse_annotations(input.substr(1));
      case 'X': return parse_text(input.substr(1));
      case 'N': parse_label_array(contents); break;
      case 'T': parse_labels(input.substr(1)); break;
      case 'E': upright(data::blank_image(3, 2, 3), data::exif_orientation(input.substr(1))); break;
      case 'B': data::decode_bmp(input.substr(1)); break;
      case 'P': formats::parse_plan(contents); break;
      case 'D': target::parse_target(contents); break;
      case 'C': prepare_as_configured(contents); break;
      case 'O': parse_tensor_proto(contents); break;
      case 'W': parse_reply(input.substr(1)); break;
      case 'H': api::HubFile::parse(contents); break;
      case 'S': spec_for_loading(engine::parse_engine_spec(contents)); break;
      default: return false;
    }
  } catch (const InputError&) {
    return false;
  }
  return true;
}

}  // namespace onnxtune::test

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  onnxtune::test::parse_any({reinterpret_cast<const char*>(data), size});
  return 0;
}
