#include "engine/worker_pool.h"

#include <ranges>

namespace onnxtune::engine {
namespace {

constexpr int kTries = 3;
constexpr size_t kMaxRestarts = 20;
constexpr size_t kShownStderr = 400;

std::string stderr_note(std::string_view words) {
  words = trim(words);
  if (words.empty()) return "it wrote nothing to stderr";
  const size_t cut = words.size() - std::min(words.size(), kShownStderr);
  return text("its stderr{}: {}", cut > 0 ? " ends" : "", words.substr(cut));
}

}  // namespace

WorkerPool::WorkerPool(WorkerLaunch launch, exec::Warnings& warnings)
    : launch_(std::move(launch)), warnings_(&warnings) {
  with_worker(0, [](Worker&, double) {});
}

WorkerPool::~WorkerPool() {
  // Given the chance, a worker removes its files on the far machine.
  for (Worker& worker : workers_) {
    if (worker.process) worker.process->ask_to_end();
  }
}

std::shared_ptr<const WorkerModel> WorkerPool::load(Package package, int threads,
                                                    const Accept& accept) {
  auto model = std::make_shared<const WorkerModel>(++last_id_, std::move(package), threads);
  with_worker(0, [&](Worker& worker, double stretch) { accept(load_in(worker, model, stretch)); });
  return model;
}

void WorkerPool::ask(const Message& request, const std::shared_ptr<const WorkerModel>& model,
                     double patience, const Accept& accept) {
  with_worker(model ? model->id : 0, [&](Worker& worker, double stretch) {
    if (model && !worker.loaded.contains(model->id)) load_in(worker, model, stretch);
    accept(exchange(worker, request, patience * stretch));
  });
}

void WorkerPool::with_worker(size_t wanted_model, const Talk& talk) {
  const auto give_back = [this](Worker* held) { release(*held); };
  const std::unique_ptr<Worker, decltype(give_back)> worker(&acquire(wanted_model), give_back);
  for (int attempt = 1;; ++attempt) {
    try {
      if (!worker->process) start(*worker, attempt);
      unload_unused(*worker, attempt);
      talk(*worker, attempt);
      return;
    } catch (const PeerFailure& failure) {
      replace(*worker, failure.what(), attempt);
    } catch (const Json::exception& error) {
      const std::string_view cause = error.what();
      replace(*worker, text("broke the protocol ({})", trim(cause.substr(cause.find(']') + 1))),
              attempt);
    }
  }
}

WorkerPool::Worker& WorkerPool::acquire(size_t wanted_model) {
  std::unique_lock lock(mutex_);
  for (;; released_.wait(lock)) {
    Worker* chosen = nullptr;
    for (Worker& worker : std::views::reverse(workers_)) {
      if (worker.busy) continue;
      if (!chosen || worker.loaded.contains(wanted_model) || !chosen->loaded.contains(wanted_model))
        chosen = &worker;
    }
    if (!chosen && workers_.size() < limit_) chosen = &workers_.emplace_back();
    if (!chosen) continue;
    chosen->busy = true;
    return *chosen;
  }
}

void WorkerPool::release(Worker& worker) {
  const std::scoped_lock lock(mutex_);
  worker.busy = false;
  released_.notify_one();
}

void WorkerPool::start(Worker& worker, double stretch) {
  worker.reader = {};
  worker.loaded.clear();
  const fs::path& scratch = worker.scratch.emplace().path();
  worker.process.emplace(ChildProcess::Options{launch_.command(scratch), scratch, launch_.log});
  try {
    const Message hello{.header = {{"op", "hello"},
                                   {"protocol", kProtocolVersion},
                                   {"compile_args", launch_.compile_args},
                                   {"verbose", launch_.log != nullptr}}};
    const Json reply = exchange(worker, hello, launch_.start_patience * stretch).header;
    if (reply.at("protocol") != kProtocolVersion) {
      throw engine_error("{} speaks version {} of the protocol, and this onnxtune speaks {}",
                         launch_.name, reply.at("protocol").dump(), kProtocolVersion);
    }
    EngineTraits traits = traits_in(reply);
    traits.description = public_value("description", traits.description);
    const std::scoped_lock lock(mutex_);
    if (!traits_.description.empty() && traits_json(traits) != traits_json(traits_)) {
      throw engine_error("{} was {} on {}, and is now {} on {}; their results must not be mixed",
                         launch_.name, traits_.description, traits_.cpu, traits.description,
                         traits.cpu);
    }
    if (traits_.description.empty()) traits_ = std::move(traits);
    limit_ = std::clamp<size_t>(traits_.parallel, 1, launch_.limits.count);
  } catch (const Error&) {
    worker.process.reset();
    throw;
  }
}

void WorkerPool::unload_unused(Worker& worker, double stretch) {
  std::erase_if(worker.loaded, [&](const auto& entry) {
    if (!entry.second.expired()) return false;
    exchange(worker, {.header = {{"op", "unload"}, {"model", entry.first}}}, 60 * stretch);
    return true;
  });
}

Message WorkerPool::load_in(Worker& worker, const std::shared_ptr<const WorkerModel>& model,
                            double stretch) {
  Message request{.header = {{"op", "load"}, {"model", model->id}, {"threads", model->threads}}};
  put_package(request, model->package);
  Message reply = exchange(worker, request, kLoadPatience * stretch);
  worker.loaded[model->id] = model;
  return reply;
}

Message WorkerPool::exchange(Worker& worker, const Message& request, double patience) const {
  patience = launch_.limits.timeout.value_or(patience);
  if (!worker.process) throw PeerFailure("is not running");
  ChildProcess& process = *worker.process;
  write_message(request, [&](std::string_view bytes) { process.write(bytes, patience); });
  Message reply =
      worker.reader.next([&](std::span<char> buffer) { return process.read(buffer, patience); });
  const bool ok = reply.header.at("ok");
  for (const std::string& note : reply.header.value("notes", std::vector<std::string>()))
    warnings_->warn(launch_.secrets.hidden_in(note));
  if (ok) return reply;
  const std::string cause = launch_.secrets.hidden_in(reply.header.at("error").get<std::string>());
  if (reply.header.value("blame", "") == "input") throw input_error("{}", cause);
  throw engine_error("{}", cause);
}

void WorkerPool::replace(Worker& worker, const std::string& how, int attempt) {
  const std::string failure = launch_.secrets.hidden_in(how);
  const std::string words =
      launch_.secrets.hidden_in(worker.process ? worker.process->last_words() : "");
  worker.process.reset();
  worker.loaded.clear();
  const std::scoped_lock lock(mutex_);
  if (attempt == kTries || restarts_ >= kMaxRestarts) {
    const std::string count = attempt == kTries ? text("in the last of {} tries", kTries)
                                                : text("after {} restarts", restarts_);
    throw EngineDown(
        one_line(text("{} {}, {}; {}", launch_.name, failure, count, stderr_note(words))));
  }
  warnings_->warn(text("{} {}; restarting it (restart {})", launch_.name, failure, ++restarts_));
}

}  // namespace onnxtune::engine
