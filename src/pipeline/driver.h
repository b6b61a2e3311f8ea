#pragma once

#include <functional>
#include <memory>

#include "pipeline/greedy.h"
#include "pipeline/stepper.h"

namespace onnxtune::pipeline {

/// How a sample runs through a model that generates tokens. It owns the loop and the cache, so what
/// scores or times the model needs to know of neither. It is called from several threads at once.
class Driver {
 public:
  using Decode = std::function<std::string(std::span<const int64_t>)>;

  /// `decode` may be null.
  Driver(GraphRoles roles, Greedy greedy, Decode decode)
      : roles_(std::move(roles)), greedy_(std::move(greedy)), decode_(std::move(decode)) {}

  bool has_encoder() const { return roles_.has_encoder; }
  const Decode& decoder() const { return decode_; }

  /// One session for all the graphs. A run gives the logits of each token, in part through the
  /// cache. With an encoder, those tokens are the last of the feed, or else the model's own; and
  /// the run also gives the tokens that the model generates.
  std::unique_ptr<engine::Session> session(
      std::vector<std::unique_ptr<engine::Session>> graphs) const;

  /// From the outputs of the float model, the tokens that every other is scored on.
  static Tensor forced_tokens(const Tensors& outputs);

  /// With this in place of `feed`, a run only times that phase.
  static Tensors timed_feed(Tensors feed, Phase phase);
  /// How many tokens that phase reads or writes; 0 if it reads no text.
  size_t timed_tokens(const Tensors& feed, Phase phase) const;

  /// Without an encoder: the start of a sample's text, and how the model goes on from there.
  /// Both are empty if it cannot.
  std::pair<std::string, std::string> continuation(const engine::Session& session,
                                                   const Tensors& feed) const;

 private:
  class DrivenSession;

  /// Of the sample's text; empty if the decoder only takes the feed as it is.
  std::vector<int64_t> tokens_of(const Tensors& feed) const;
  Tensors run_decoder(Sessions sessions, const Tensors& feed) const;
  Tensors run_encoder_decoder(Sessions sessions, const Tensors& feed) const;
  /// `ready` keeps the state after the prompt, so that decoding is timed without reading it again.
  std::vector<double> time(Sessions sessions, const Tensors& feed, Phase phase, size_t count,
                           std::optional<Stepper>& ready) const;
  Tensor generate(Sessions sessions, const Tensors& feed) const;

  GraphRoles roles_;
  Greedy greedy_;
  Decode decode_;
};

}  // namespace onnxtune::pipeline
