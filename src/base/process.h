#pragma once

#include <sys/types.h>

#include <functional>
#include <memory>
#include <span>
#include <stdexcept>
#include <string>
#include <vector>

#include "base/files.h"

namespace onnxtune::inline base {

/// The other end of a conversation broke it off. The message reads on from its name:
/// "was killed by signal 9".
class PeerFailure : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// A child that is spoken to over its stdin and stdout. It and all that it starts are killed with
/// this object, or when this process dies in any way. Ctrl-C does not reach it.
class ChildProcess {
 public:
  struct Options {
    std::vector<std::string> command;
    /// The child's TMPDIR, which is removed if this process dies. May be empty.
    fs::path scratch;
    std::function<void(std::string_view)> on_stderr;
  };

  /// Throws EngineError if the program cannot be started.
  explicit ChildProcess(Options options);
  ChildProcess(const ChildProcess&) = delete;
  ChildProcess& operator=(const ChildProcess&) = delete;
  ~ChildProcess();

  /// These throw PeerFailure if the child ends, or takes or gives no byte for `patience` seconds.
  void write(std::string_view bytes, double patience);
  /// At least one byte.
  size_t read(std::span<char> buffer, double patience);

  /// Waits a moment, and says whether read() would now give a byte or throw.
  bool has_answered();

  /// Closes its stdin, and gives it a moment to end by itself.
  void ask_to_end();
  /// The end of what it wrote to stderr.
  std::string last_words();

 private:
  void wait_until_ready(int descriptor, short event, double patience);
  void drain_stderr();
  /// How it ended, if it does within that time.
  std::optional<std::string> ending(double seconds);
  void kill_all();

  std::function<void(std::string_view)> on_stderr_;
  pid_t watchdog_ = 0;  ///< Leads the process group.
  pid_t child_ = 0;
  std::unique_ptr<Descriptor> lifeline_;
  std::unique_ptr<Descriptor> stdin_;
  std::unique_ptr<Descriptor> stdout_;
  std::unique_ptr<Descriptor> stderr_;
  std::string stderr_tail_;
};

}  // namespace onnxtune::inline base
