// onnxtune._native, which python/onnxtune/_native.pyi describes.

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include <atomic>
#include <memory>
#include <mutex>

#include "python/bridge.h"

namespace onnxtune::python {
namespace {

namespace nb = nanobind;

using Buffer = nb::ndarray<const uint8_t, nb::ndim<1>, nb::c_contig, nb::device::cpu>;

/// A message may quote bytes of a file that are no UTF-8.
nb::object str_of(std::string_view bytes) {
  // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): the size goes with it.
  return nb::steal(PyUnicode_DecodeUTF8(bytes.data(), std::ssize(bytes), "replace"));
}

Arrays arrays_from(nb::handle packed) {
  Arrays arrays;
  for (const nb::handle entry : packed) {
    const auto buffer = std::make_shared<const Buffer>(nb::cast<Buffer>(entry[3]));
    arrays[nb::cast<std::string>(entry[0])] = {
        .shape = nb::cast<std::vector<int64_t>>(entry[2]),
        .view = ArrayView{nb::cast<std::string>(entry[1]),
                          {reinterpret_cast<const char*>(buffer->data()), buffer->size()},
                          buffer}};
  }
  return arrays;
}

nb::list packed_from(const Arrays& arrays) {
  nb::list packed;
  for (const auto& [name, array] : arrays) {
    if (!array.view) continue;
    const nb::capsule owner(new ArrayView(*array.view),
                            [](void* view) noexcept { delete static_cast<ArrayView*>(view); });
    const std::string_view bytes = array.view->bytes;
    packed.append(nb::make_tuple(str_of(name), array.view->type, array.shape,
                                 nb::ndarray<nb::numpy, const uint8_t, nb::ndim<1>>(
                                     bytes.empty() ? "" : bytes.data(), {bytes.size()}, owner)));
  }
  return packed;
}

nb::object call_with(nb::handle function, const SampleOutputs& sample) {
  return function(str_of(sample.name), sample.index, sample.from_holdout,
                  std::vector<int64_t>(sample.classes.begin(), sample.classes.end()),
                  packed_from(sample.outputs), packed_from(sample.reference));
}

/// One call of a command. It works on one thread, and is watched and stopped from another. Its
/// callbacks are only borrowed, so that copying them needs no lock on Python.
class Job {
 public:
  explicit Job(std::string command) {
    call_.command = std::move(command);
    call_.common.should_stop = [this] { return stopping_.load(); };
    call_.common.on_progress = [this](std::string_view stage, size_t done, size_t total) {
      if (aborting_) throw std::runtime_error("interrupted");
      const std::scoped_lock lock(mutex_);
      progress_ = {std::string(stage), done, total};
    };
    call_.common.on_warning = [this](std::string_view message) {
      const std::scoped_lock lock(mutex_);
      warnings_.emplace_back(message);
    };
  }

  void set(std::string id, const nb::bytes& word) {
    call_.words.emplace_back(std::move(id), std::string(word.c_str(), word.size()));
  }

  void set_source(const std::string& id, size_t size, nb::handle read,
                  std::vector<int64_t> labels) {
    const auto read_one = [read](size_t index) {
      const nb::gil_scoped_acquire python;
      return arrays_from(read(index));
    };
    call_.sources[id] = {.size = size, .read = read_one, .labels = std::move(labels)};
  }

  void set_score(std::string name, double max_drop, double span, nb::handle observe,
                 nb::handle reduce) {
    OwnScore& score =
        call_.score.emplace(OwnScore{.name = std::move(name), .max_drop = max_drop, .span = span});
    const auto measure = [observe](const SampleOutputs& sample) {
      const nb::gil_scoped_acquire python;
      return nb::cast<double>(call_with(observe, sample));
    };
    if (reduce.is_none()) {
      score.measure = measure;
      return;
    }
    score.keep = [measure](const SampleOutputs& sample) { return std::vector{measure(sample)}; };
    score.reduce = [reduce](const std::vector<std::span<const double>>& kept) {
      std::vector<size_t> places;
      for (const std::span<const double> one : kept) places.push_back(static_cast<size_t>(one[0]));
      const nb::gil_scoped_acquire python;
      return nb::cast<double>(reduce(places));
    };
  }

  void watch_outputs(nb::handle take) {
    call_.on_outputs = [take](std::string_view /*sample*/, const Arrays& outputs) {
      const nb::gil_scoped_acquire python;
      take(packed_from(outputs));
    };
  }

  std::string inputs() const { return inputs_of(call_); }

  nb::tuple perform() const {
    const Result result = [this] {
      const nb::gil_scoped_release released;
      return python::perform(call_);
    }();
    constexpr std::array kOutcomes{"done", "check_failed", "stopped", "engine_failed", "bad_input"};
    return nb::make_tuple(result.json, str_of(result.summary), str_of(result.failure),
                          kOutcomes.at(std::to_underlying(result.outcome)));
  }

  void stop(bool at_once) {
    stopping_ = true;
    aborting_ = at_once;
  }

  nb::tuple progress() {
    const std::scoped_lock lock(mutex_);
    const auto& [stage, done, total] = progress_;
    return nb::make_tuple(str_of(stage), done, total);
  }

  nb::list take_warnings() {
    std::unique_lock lock(mutex_);
    const std::vector<std::string> taken = std::exchange(warnings_, {});
    lock.unlock();
    nb::list messages;
    for (const std::string& message : taken) messages.append(str_of(message));
    return messages;
  }

 private:
  Call call_;
  std::atomic<bool> stopping_ = false;
  std::atomic<bool> aborting_ = false;
  std::mutex mutex_;
  std::tuple<std::string, size_t, size_t> progress_;
  std::vector<std::string> warnings_;
};

void translate(const std::exception_ptr& thrown, void* /*payload*/) {
  const auto raise = [](const char* name, const Error& error, const auto&... more) {
    const nb::object type = nb::module_::import_("onnxtune._errors").attr(name);
    PyErr_SetObject(type.ptr(), type(str_of(error.what()), more...).ptr());
  };
  try {
    std::rethrow_exception(thrown);
  } catch (const InputError& error) {
    raise("InputError", error, std::vector(error.options().begin(), error.options().end()));
  } catch (const EngineError& error) {
    raise("EngineError", error);
  }
}

}  // namespace

// NOLINTNEXTLINE(performance-unnecessary-value-param): the macro declares it.
NB_MODULE(_native, native) {
  nb::set_leak_warnings(false);  // A traceback may hold a Job until the interpreter ends.
  nb::register_exception_translator(translate);
  native.def("start", start);
  native.def("describe", describe);
  native.def("subset", subset);
  nb::class_<Job>(native, "Job")
      .def(nb::init<std::string>())
      .def("set", &Job::set)
      .def("set_source", &Job::set_source, nb::keep_alive<1, 4>())
      .def("set_score", &Job::set_score, nb::arg(), nb::arg(), nb::arg(), nb::arg(),
           nb::arg().none(), nb::keep_alive<1, 5>(), nb::keep_alive<1, 6>())
      .def("watch_outputs", &Job::watch_outputs, nb::keep_alive<1, 2>())
      .def("inputs", &Job::inputs, nb::call_guard<nb::gil_scoped_release>())
      .def("perform", &Job::perform)
      .def("stop", &Job::stop)
      .def("progress", &Job::progress)
      .def("take_warnings", &Job::take_warnings);
}

}  // namespace onnxtune::python
