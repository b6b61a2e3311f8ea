#include "pipeline/driver.h"

namespace onnxtune::pipeline {
namespace {

/// The last tokens of a text go through the cache one at a time, as in decoding.
constexpr size_t kSingleSteps = 6;
constexpr size_t kTimedPrompt = 128;
constexpr size_t kTimedSteps = 4;
constexpr size_t kShownPrompt = 32;
constexpr size_t kShownContinuation = 24;

// A request rides at the end of a feed, so that it passes through whatever holds the session.
constexpr std::string_view kRequestMark = "onnxtune.request=";
constexpr std::string_view kGenerate = "generate";

Tensors with_request(Tensors feed, std::string_view request) {
  feed.push_back(string_tensor({}, std::array{text("{}{}", kRequestMark, request)}));
  return feed;
}

/// Takes it off the feed; empty if there is none.
std::string take_request(Tensors& feed) {
  if (feed.empty() || feed.back().type() != DataType::kString || feed.back().rank() != 0) return {};
  const std::string word = strings_of(feed.back()).front();
  if (!word.starts_with(kRequestMark)) return {};
  feed.pop_back();
  return word.substr(kRequestMark.size());
}

std::span<const float> last_row(const Tensor& logits) {
  return logits.values<float>().last(logits.dim(1));
}

Tensor as_sequence(const Tensors& pieces) {
  Shape shape{1, 0, pieces.front().shape()[1]};
  for (const Tensor& piece : pieces) shape[1] += piece.shape()[0];
  std::vector<float> all;
  all.reserve(shape[1] * shape[2]);
  for (const Tensor& piece : pieces) all.append_range(piece.values<float>());
  return {std::move(shape), std::move(all)};
}

size_t timed_prompt(size_t tokens) { return std::min(kTimedPrompt, tokens - kTimedSteps); }

}  // namespace

class Driver::DrivenSession final : public engine::Session {
 public:
  DrivenSession(const Driver& driver, std::vector<std::unique_ptr<engine::Session>> graphs)
      : driver_(&driver), owned_(std::move(graphs)) {
    for (const auto& graph : owned_) graphs_.push_back(graph.get());
  }

  engine::Runs repeat(const Tensors& given, size_t count) const override {
    Tensors feed = given;
    const std::string request = take_request(feed);
    if (request == kGenerate) return {{driver_->generate(graphs_, feed)}};
    if (!request.empty())
      return {.seconds =
                  driver_->time(graphs_, feed, from_string<Phase>(request), count, prompted_)};
    ensure(count == 1, "a phase to time");
    return {driver_->has_encoder() ? driver_->run_encoder_decoder(graphs_, feed)
                                   : driver_->run_decoder(graphs_, feed)};
  }

 private:
  const Driver* driver_;
  std::vector<std::unique_ptr<engine::Session>> owned_;
  std::vector<const engine::Session*> graphs_;
  /// A session is only timed on one sample, and by one thread.
  mutable std::optional<Stepper> prompted_;
};

std::unique_ptr<engine::Session> Driver::session(
    std::vector<std::unique_ptr<engine::Session>> graphs) const {
  ensure(graphs.size() == roles_.signatures.size(), "a session for each graph");
  return std::make_unique<DrivenSession>(*this, std::move(graphs));
}

std::vector<int64_t> Driver::tokens_of(const Tensors& feed) const {
  const std::vector<ValueInfo>& inputs = roles_.signatures.front().inputs;
  if (has_encoder()) {
    if (feed.size() == inputs.size()) return {};
    return {std::from_range, convert(feed.back(), DataType::kInt64).values<int64_t>()};
  }
  std::vector<int64_t> tokens;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const DecoderInput use = decoder_input(inputs[i]);
    if (use != DecoderInput::kIds && use != DecoderInput::kMask) continue;
    const Tensor values = convert(feed[i], DataType::kInt64);
    const Shape sizes = inputs[i].sizes();
    const bool is_fixed = !sizes.empty() && sizes.back() > 0;
    if (is_fixed || values.dim(0) != 1) return {};
    if (use == DecoderInput::kIds) tokens.assign_range(values.values<int64_t>());
    if (use == DecoderInput::kMask && std::ranges::contains(values.values<int64_t>(), 0)) return {};
  }
  return tokens.size() > kSingleSteps ? tokens : std::vector<int64_t>();
}

Tensors Driver::run_decoder(Sessions sessions, const Tensors& feed) const {
  const std::vector<int64_t> tokens = tokens_of(feed);
  const Signature& signature = roles_.signatures.front();
  if (tokens.empty() || !roles_.has_cache())
    return {sessions.front()->run(feed).at(logits_output(signature.outputs))};

  // A graph of its own for later steps, or a branch, may only take one token.
  const bool takes_chunks =
      sessions.size() == 1 &&
      !std::ranges::contains(signature.inputs, DecoderInput::kHasPast, decoder_input);
  const size_t prompt = tokens.size() - kSingleSteps;
  Stepper stepper(roles_, sessions, feed);
  Tensors pieces;
  for (size_t done = 0; done < tokens.size(); done += pieces.back().dim(0)) {
    size_t count = done < prompt ? prompt - done : 1;
    if (done == 0 && takes_chunks) count = (prompt + 1) / 2;
    pieces.push_back(stepper.step(std::span(tokens).subspan(done, count)));
  }
  return {as_sequence(pieces)};
}

Tensors Driver::run_encoder_decoder(Sessions sessions, const Tensors& feed) const {
  const std::vector<int64_t> forced = tokens_of(feed);
  Stepper own(roles_, sessions, feed);
  std::vector<int64_t> made{greedy_.start()};
  Tensors rows;
  // While the model makes the forced tokens, one pass serves both results.
  std::optional<Stepper> parted;
  while (!greedy_.is_finished(made)) {
    const size_t place = made.size() - 1;
    const bool in_step = forced.empty() || (place < forced.size() && forced[place] == made.back());
    if (!in_step && !parted) parted = own;
    const Tensor logits = own.step({&made.back(), 1});
    if (!parted) rows.push_back(logits.detached());
    made.push_back(greedy_.next(made, last_row(logits)));
  }
  Stepper& rest = parted ? *parted : own;
  while (rows.size() < forced.size())
    rows.push_back(rest.step({&forced[rows.size()], 1}).detached());
  return {as_sequence(rows), vector_tensor(std::move(made))};
}

Tensor Driver::forced_tokens(const Tensors& outputs) {
  const Tensor& made = outputs.back();
  return made.rows(0, made.size() - 1).reshaped({1, made.shape()[0] - 1});
}

Tensors Driver::timed_feed(Tensors feed, Phase phase) {
  return with_request(std::move(feed), to_string(phase));
}

size_t Driver::timed_tokens(const Tensors& feed, Phase phase) const {
  const size_t tokens = tokens_of(feed).size();
  if (has_encoder()) return phase == Phase::kDecoding ? tokens : 0;
  if (tokens == 0) return 0;
  return phase == Phase::kPrompt ? timed_prompt(tokens) : kTimedSteps;
}

std::vector<double> Driver::time(Sessions sessions, const Tensors& feed, Phase phase, size_t count,
                                 std::optional<Stepper>& ready) const {
  const std::vector<int64_t> all = tokens_of(feed);
  if (all.empty()) return sessions.front()->repeat(feed, count).seconds;
  const size_t prompt = has_encoder() ? 0 : timed_prompt(all.size());
  const auto steps = std::span(all).subspan(prompt, has_encoder() ? all.size() : kTimedSteps);
  const auto read_prompt = [&] {
    Stepper stepper(roles_, sessions, feed);
    if (prompt > 0) stepper.step(std::span(all).first(prompt));
    return stepper;
  };
  std::vector<double> seconds;
  while (seconds.size() < count) {
    if (!ready || phase != Phase::kDecoding) ready = read_prompt();
    Stepper stepper = *ready;
    for (size_t i = 0; i < steps.size() && phase != Phase::kPrompt; ++i)
      stepper.step(steps.subspan(i, 1));
    seconds.push_back(stepper.seconds() - (phase == Phase::kDecoding ? ready->seconds() : 0));
  }
  return seconds;
}

/// The prompt, and then the new tokens.
Tensor Driver::generate(Sessions sessions, const Tensors& feed) const {
  std::vector<int64_t> made = tokens_of(feed);
  const size_t prompt = std::min(kShownPrompt, made.size() / 2);
  const size_t most = std::min(made.size(), prompt + kShownContinuation);
  made.resize(prompt);
  Stepper stepper(roles_, sessions, feed);
  for (size_t read = 0; made.size() < most && (read == 0 || !greedy_.is_end(made.back()));) {
    const Tensor logits = stepper.step(std::span(made).subspan(read));
    read = made.size();
    made.push_back(greedy_.next(made, last_row(logits)));
  }
  return vector_tensor(std::move(made));
}

std::pair<std::string, std::string> Driver::continuation(const engine::Session& session,
                                                         const Tensors& feed) const {
  const size_t prompt = std::min(kShownPrompt, tokens_of(feed).size() / 2);
  if (prompt == 0 || !decode_) return {};
  const Tensor made = session.run(with_request(feed, kGenerate)).front();
  return {decode_(made.values<int64_t>().first(prompt)),
          decode_(made.values<int64_t>().subspan(prompt))};
}

}  // namespace onnxtune::pipeline
