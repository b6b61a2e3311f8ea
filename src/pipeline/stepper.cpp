#include "pipeline/stepper.h"

#include <numeric>

namespace onnxtune::pipeline {
namespace {

/// "0.key" for both "past_key_values.0.key" and "present.0.key"; empty for any other value.
std::string cache_entry(std::string_view name) {
  for (const std::string_view prefix : {"past_key_values", "past", "present"}) {
    if (name.starts_with(prefix) && name.size() > prefix.size() + 1)
      return std::string(name.substr(prefix.size() + 1));
  }
  return {};
}

Tensor row_of(const ValueInfo& input, std::vector<int64_t> values) {
  const Tensor row = vector_tensor(std::move(values));
  const bool is_flat = input.dims && input.dims->size() == 1;
  return convert(is_flat ? row : row.reshaped({1, row.shape()[0]}), input.type);
}

Tensor no_past(const ValueInfo& input) {
  Shape shape = input.sizes();
  if (shape.size() < 3) throw input_error("its cache '{}' is {}", input.name, describe(input));
  for (int64_t& size : shape) size = std::max<int64_t>(size, 1);
  shape[shape.size() - 2] = 0;
  return {input.type, std::move(shape), Bytes::own({})};
}

}  // namespace

DecoderInput decoder_input(const ValueInfo& input) {
  const std::string name = lower_case(input.name);
  if (name.starts_with("past") && !cache_entry(name).empty()) return DecoderInput::kPast;
  if (name == "use_cache_branch") return DecoderInput::kHasPast;
  if (name.starts_with("encoder"))
    return name.contains("mask") ? DecoderInput::kEncoderMask : DecoderInput::kEncoded;
  if (name.contains("mask")) return DecoderInput::kMask;
  if (name.contains("position")) return DecoderInput::kPositions;
  if (name.contains("type") || name.contains("segment")) return DecoderInput::kTypes;
  return is_floating(input.type) ? DecoderInput::kUnknown : DecoderInput::kIds;
}

size_t logits_output(std::span<const ValueInfo> outputs) {
  const auto named = std::ranges::find(outputs, "logits", &ValueInfo::name);
  return named == outputs.end() ? 0 : named - outputs.begin();
}

bool GraphRoles::has_cache() const {
  const std::vector<ValueInfo>& given = signatures[first_decoder()].outputs;
  bool any = false;
  for (const ValueInfo& input : signatures[later_decoder()].inputs) {
    if (decoder_input(input) != DecoderInput::kPast) continue;
    any = true;
    if (!std::ranges::contains(given, cache_entry(input.name),
                               [](const ValueInfo& output) { return cache_entry(output.name); }))
      return false;
  }
  return any;
}

Stepper::Stepper(const GraphRoles& roles, Sessions sessions, const Tensors& feed)
    : roles_(&roles), sessions_(sessions) {
  if (!roles.has_encoder) return;
  const std::vector<ValueInfo>& inputs = roles.signatures.front().inputs;
  const engine::Runs runs =
      sessions.front()->repeat({feed.begin(), feed.begin() + std::ssize(inputs)}, 1);
  encoded_ = runs.outputs.front();
  seconds_ = runs.seconds.front();
  if (encoded_.rank() != 3 || encoded_.dim(0) != 1)
    throw input_error("its encoder gives {}, and text is generated for one sequence at a time",
                      to_string(encoded_.shape()));
  encoder_mask_ = Tensor({1, encoded_.shape()[1]}, std::vector<int64_t>(encoded_.dim(1), 1));
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i].name.contains("mask") && feed[i].shape() == encoder_mask_.shape())
      encoder_mask_ = feed[i];
  }
}

Tensor Stepper::value_for(const ValueInfo& input, std::span<const int64_t> tokens,
                          int64_t past) const {
  std::vector<int64_t> values(tokens.size());
  switch (decoder_input(input)) {
    case DecoderInput::kIds: return row_of(input, {tokens.begin(), tokens.end()});
    case DecoderInput::kMask: return row_of(input, std::vector<int64_t>(past + tokens.size(), 1));
    case DecoderInput::kPositions: std::ranges::iota(values, past); return row_of(input, values);
    case DecoderInput::kTypes: return row_of(input, values);
    case DecoderInput::kHasPast: return row_of(input, {past > 0 ? 1 : 0});
    case DecoderInput::kPast: return past > 0 ? cache_.at(cache_entry(input.name)) : no_past(input);
    case DecoderInput::kEncoded:
      if (encoded_.defined()) return encoded_;
      break;
    case DecoderInput::kEncoderMask:
      if (encoded_.defined()) return convert(encoder_mask_, input.type);
      break;
    case DecoderInput::kUnknown: break;
  }
  throw input_error("nothing is known to fill its decoder's input '{}', which is {}", input.name,
                    describe(input));
}

Tensor Stepper::step(std::span<const int64_t> tokens) {
  // Without a cache, all the tokens so far are read again.
  const int64_t past = cache_.empty() ? 0 : std::ssize(tokens_);
  tokens_.insert(tokens_.end(), tokens.begin(), tokens.end());
  const size_t graph = past > 0 ? roles_->later_decoder() : roles_->first_decoder();
  const Signature& signature = roles_->signatures[graph];
  Tensors feed;
  for (const ValueInfo& input : signature.inputs)
    feed.push_back(value_for(input, std::span(tokens_).subspan(past), past));
  const engine::Runs runs = sessions_[graph]->repeat(feed, 1);
  seconds_ += runs.seconds.front();

  for (size_t i = 0, count = past > 0 || roles_->has_cache() ? runs.outputs.size() : 0; i < count;
       ++i) {
    // What the decoder keeps of the encoder never changes, and a merged graph only gives it once.
    const std::string entry = cache_entry(signature.outputs[i].name);
    if (!entry.empty() && (past == 0 || !entry.contains("encoder")))
      cache_[entry] = runs.outputs[i].detached();
  }
  const Tensor& logits = runs.outputs[logits_output(signature.outputs)];
  if (logits.rank() != 3 || logits.dim(0) != 1 || logits.dim(1) < tokens.size())
    throw input_error("gives logits of {} for {}, and each token needs its own",
                      to_string(logits.shape()), counted(tokens.size(), "token"));
  return convert(logits.reshaped({logits.shape()[1], logits.shape()[2]})
                     .rows(logits.dim(1) - tokens.size(), tokens.size()),
                 DataType::kFloat);
}

}  // namespace onnxtune::pipeline
