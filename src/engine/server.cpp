#include "engine/server.h"

#include "base/process.h"
#include "exec/executor.h"

namespace onnxtune::engine {
namespace {

Message refusal(std::string_view blame, const std::string& cause) {
  return {.header = {{"ok", false}, {"error", cause}, {"blame", blame}}};
}

Message profile_reply(const Engine& engine, const Message& request) {
  const TempFolder folder;
  const graph::Model model = graph::load_model(unpack(package_in(request), folder.path())).model;
  Json nodes = Json::array();
  for (const NodeTime& node :
       engine.profile(model, tensors_in(request), request.header.value("threads", 1)))
    nodes.push_back({{"name", node.name}, {"seconds", node.seconds}});
  return {.header = {{"nodes", nodes}}};
}

Message mutate_reply(const Engine& engine, const Message& request) {
  std::optional<KernelFault> fault;
  if (request.header.contains("site"))
    fault = KernelFault{request.header.at("site"), request.header.at("change")};
  Message reply;
  if (const std::optional<Bytes> compiled = engine.mutate(package_in(request), fault))
    reply.blobs = {*compiled};
  return reply;
}

}  // namespace

Server::Server(const CommonOptions& options, std::function<void(std::string_view)> log)
    : spec_(options.engine),
      warnings_(options.on_warning),
      limits_{exec::Executor(options, warnings_).jobs(), options.engine_timeout},
      log_(std::move(log)) {}

Message Server::answer(const Message& request) {
  Message reply;
  try {
    reply = dispatch(request);
    reply.header["ok"] = true;
  } catch (const InputError& error) {
    reply = refusal("input", error.what());
  } catch (const EngineError& error) {
    reply = refusal("engine", error.what());
  } catch (const PeerFailure& error) {
    reply = refusal("input", text("the client {}", error.what()));
  } catch (const Json::exception& error) {
    reply = refusal("input", text("the client broke the protocol: {}", error.what()));
  }
  const std::vector<std::string> notes = warnings_.all();
  for (; notes_sent_ < notes.size(); ++notes_sent_)
    reply.header["notes"].push_back(notes[notes_sent_]);
  return reply;
}

Message Server::hello(const Json& request) {
  if (request.at("protocol").get<int>() < kProtocolVersion)
    throw engine_error("this worker needs version {} of the protocol", kProtocolVersion);
  sessions_.clear();
  engine_ = make_engine(
      {spec_, request.value("compile_args", ""), request.value("verbose", false) ? log_ : nullptr},
      limits_, warnings_);
  Message reply{.header = {{"protocol", kProtocolVersion},
                           {"parallel", std::min(limits_.count, engine_->traits().parallel)}}};
  reply.header.update(traits_json(engine_->traits()));
  return reply;
}

const Session& Server::session(const Json& request) const {
  const auto found = sessions_.find(request.at("model"));
  if (found == sessions_.end()) throw PeerFailure("named a model that is not loaded");
  return *found->second;
}

Message Server::dispatch(const Message& request) {
  const Json& fields = request.header;
  const std::string op = fields.at("op");
  if (op == "hello") return hello(fields);
  if (!engine_) throw PeerFailure("did not begin with hello");
  const int threads = std::clamp(fields.value("threads", 1), 1, 1024);
  Message reply;
  if (op == "load") {
    std::unique_ptr<Session> loaded = engine_->open(package_in(request), threads);
    if (const auto signature = loaded->signature()) reply.header = signature_json(*signature);
    if (const auto assignment = loaded->assignment())
      reply.header["assignment"] = assignment_json(*assignment);
    sessions_[fields.at("model")] = std::move(loaded);
  } else if (op == "run") {
    const Tensors feed = tensors_in(request);
    const int repeats = fields.value("repeats", 1);
    if (repeats < 1 || !std::ranges::all_of(feed, &Tensor::defined))
      throw PeerFailure("asked for no run, or left an input out");
    const Runs runs = fields.contains("isolated")
                          ? session(fields).repeat_isolated(feed, repeats, fields.at("isolated"))
                          : session(fields).repeat(feed, repeats);
    reply.header["seconds"] = runs.seconds;
    put_tensors(reply, runs.outputs);
  } else if (op == "unload") {
    sessions_.erase(fields.at("model").get<size_t>());
  } else if (op == "compile") {
    reply.blobs = {engine_->compile(package_in(request), threads)};
  } else if (op == "kernels") {
    reply.header = kernels_json(engine_->kernels(package_in(request)));
  } else if (op == "mutate") {
    reply = mutate_reply(*engine_, request);
  } else if (op == "profile") {
    reply = profile_reply(*engine_, request);
  } else {
    throw engine_error("this worker does not know the request '{}'", op);
  }
  return reply;
}

}  // namespace onnxtune::engine
