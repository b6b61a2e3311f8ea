#include "api/convert/converter.h"

#include <ranges>

#include "api/command_lines.h"
#include "base/embedded_files.h"
#include "base/process.h"
#include "base/user_folders.h"
#include "engine/protocol.h"
#include "engine/python.h"

namespace onnxtune::api {
namespace {

constexpr double kMessagePatience = 60;

/// Converters whose requirements do not clash share one.
std::string environment_of(Converter converter) {
  if (converter == Converter::kOptimum || converter == Converter::kTorchOnnx) return "torch";
  return std::string(
      to_string(converter == Converter::kTf2onnx ? Converter::kTensorflow : converter));
}

std::string install_command(Converter converter) {
  const std::string name = environment_of(converter);
  const fs::path folder = onnxtune_cache() / "converters" / name;
  const auto file = std::ranges::find(converter_requirements(), name + ".txt", &EmbeddedFile::name);
  std::vector<std::string> words{shell_word((folder / "bin/pip").string()), "install"};
  for (const auto line : std::views::split(trim(file->contents), '\n'))
    words.push_back(shell_word(std::string(std::from_range, line)));
  return text("python3 -m venv {} && {}", shell_word(folder.string()), join(words, " "));
}

std::string last_line(std::string_view words) {
  words = trim(words);
  return std::string(words.substr(words.rfind('\n') + 1).substr(0, 300));
}

Json ask_converter(Converter converter, const Json& request, exec::Context& context) {
  std::string module(to_string(converter));
  std::ranges::replace_if(module, [](char c) { return c == '.' || c == '-'; }, '_');
  const TempFolder scratch;
  const fs::path script = engine::write_adapters(scratch.path()) / "convert.py";
  ChildProcess child({{python_for(converter), script, module}, scratch.path()});
  try {
    engine::write_message({request},
                          [&](std::string_view bytes) { child.write(bytes, kMessagePatience); });
    while (!child.has_answered()) context.executor.deadline().throw_if_stopped();
    const auto read = [&](std::span<char> buffer) { return child.read(buffer, kMessagePatience); };
    Json reply = engine::MessageReader().next(read).header;
    if (reply.value("error", "?").empty()) reply["error"] = last_line(child.last_words());
    return reply;
  } catch (const PeerFailure& failure) {
    throw engine_error("{} {}: {}", to_string(converter), failure.what(),
                       last_line(child.last_words()));
  }
}

ConverterNotes notes_in(const Json& reply) {
  ConverterNotes notes{reply.at("converter"), reply.at("inputs"), reply.at("outputs"),
                       reply.at("sizes"), reply.at("vocabulary")};
  for (const Json& check : reply.at("checks")) {
    notes.checks.push_back(
        {check.at("graph"), check.at("title"), engine::signature_in(check).value_or(Signature())});
  }
  return notes;
}

}  // namespace

std::string without_folder(std::string message, const fs::path& folder) {
  const std::string start = (folder / "").string();
  for (size_t at = 0; (at = message.find(start)) != std::string::npos;)
    message.erase(at, start.size());
  return message;
}

fs::path python_for(Converter converter) {
  // The child works in another folder.
  return fs::absolute(
      engine::find_python({.user = std::string(to_string(converter)),
                           .environment = "converters/" + environment_of(converter)}));
}

ConverterNotes run_converter(Converter converter, const Source& source, const Shapes& shapes,
                             const fs::path& folder, exec::Context& context) {
  const std::string_view name = to_string(converter);
  context.executor.begin_stage(name, 1);
  const bool is_name = source.kind == SourceKind::kTorchvision;
  const Json reply = ask_converter(converter,
                                   {{"kind", to_string(source.kind)},
                                    {"source", is_name ? source.path : fs::absolute(source.path)},
                                    {"folder", fs::absolute(folder)},
                                    {"shapes", shapes}},
                                   context);
  context.executor.step();
  if (reply.at("ok")) return notes_in(reply);
  const std::string error = without_folder(reply.at("error"), fs::absolute(source.path));
  if (reply.at("blame") == "shape") throw input_error("{}; give @shape", error);
  if (reply.at("blame") == "input") throw input_error("{}", error);
  if (reply.at("blame") == "missing")
    throw engine_error("{} is not installed ({}); run: {}", name, error,
                       install_command(converter));
  throw engine_error("{} cannot convert it: {}", name, error);
}

}  // namespace onnxtune::api
