#include "base/process.h"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <chrono>
#include <csignal>
#include <cstring>
#include <thread>

namespace onnxtune::inline base {
namespace {

constexpr size_t kStderrTail = 4096;
constexpr int kPipeBytes = 1 << 20;
constexpr int kGlanceMilliseconds = 100;

/// Its stdin ends when we do, even by SIGKILL. It ignores the signals that a group gets when one of
/// its members reads the terminal.
constexpr const char* kWatchdog =
    R"(trap '' HUP INT TERM TTIN TTOU; read -r _; [ -z "$1" ] || rm -rf -- "$1"; kill -9 0)";

struct Pipe {
  std::unique_ptr<Descriptor> reader;
  std::unique_ptr<Descriptor> writer;
};

Pipe open_pipe() {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0)
    throw engine_error("cannot open a pipe: {}", system_error_text());
  return {std::make_unique<Descriptor>(ends[0]), std::make_unique<Descriptor>(ends[1])};
}

std::unique_ptr<Descriptor> without_blocking(std::unique_ptr<Descriptor> end) {
  fcntl(end->get(), F_SETFL, O_NONBLOCK);
  fcntl(end->get(), F_SETPIPE_SZ, kPipeBytes);
  return end;
}

std::vector<char*> pointers_to(std::vector<std::string>& words) {
  std::vector<char*> pointers;
  for (std::string& word : words) pointers.push_back(word.data());
  pointers.push_back(nullptr);
  return pointers;
}

/// A stream of -1 is /dev/null. A group of 0 is a new one.
pid_t spawn(std::vector<std::string> command, const std::array<int, 3>& streams, pid_t group,
            const fs::path& scratch) {
  std::vector<std::string> variables;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    if (scratch.empty() || !std::string_view(*entry).starts_with("TMPDIR="))
      variables.emplace_back(*entry);
  }
  if (!scratch.empty()) variables.push_back("TMPDIR=" + scratch.string());

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  for (int number = 0; number < 3; ++number) {
    if (streams[number] < 0) {
      posix_spawn_file_actions_addopen(&actions, number, "/dev/null", O_RDWR, 0);
    } else {
      posix_spawn_file_actions_adddup2(&actions, streams[number], number);
    }
  }
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
  posix_spawnattr_setpgroup(&attributes, group);
  pid_t child = 0;
  const int error = posix_spawnp(&child, command.front().c_str(), &actions, &attributes,
                                 pointers_to(command).data(), pointers_to(variables).data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  errno = error;
  if (error != 0) throw engine_error("cannot start {}: {}", command.front(), system_error_text());
  return child;
}

/// A library must not change how its program handles SIGPIPE, so only this thread holds it back.
ssize_t write_without_signal(int descriptor, std::string_view bytes) {
  sigset_t broken_pipe;
  sigset_t before;
  sigemptyset(&broken_pipe);
  sigaddset(&broken_pipe, SIGPIPE);
  pthread_sigmask(SIG_BLOCK, &broken_pipe, &before);
  const ssize_t written = ::write(descriptor, bytes.data(), bytes.size());
  const int cause = errno;
  const timespec now{};
  sigtimedwait(&broken_pipe, nullptr, &now);
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  errno = cause;
  return written;
}

double seconds_since(std::chrono::steady_clock::time_point start) {
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

}  // namespace

ChildProcess::ChildProcess(Options options) : on_stderr_(std::move(options.on_stderr)) {
  Pipe lifeline = open_pipe();
  Pipe input = open_pipe();
  Pipe output = open_pipe();
  Pipe errors = open_pipe();
  watchdog_ = spawn({"/bin/sh", "-c", kWatchdog, "watchdog", options.scratch},
                    {lifeline.reader->get(), -1, -1}, 0, {});
  try {
    child_ = spawn(std::move(options.command),
                   {input.reader->get(), output.writer->get(), errors.writer->get()}, watchdog_,
                   options.scratch);
  } catch (const EngineError&) {
    kill_all();
    throw;
  }
  lifeline_ = std::move(lifeline.writer);
  stdin_ = without_blocking(std::move(input.writer));
  stdout_ = without_blocking(std::move(output.reader));
  stderr_ = without_blocking(std::move(errors.reader));
}

ChildProcess::~ChildProcess() { kill_all(); }

void ChildProcess::kill_all() {
  // Neither has been waited for yet, so no other process can have their numbers.
  kill(-watchdog_, SIGKILL);
  for (const pid_t process : {child_, watchdog_}) {
    if (process == 0) continue;
    kill(process, SIGKILL);
    while (waitpid(process, nullptr, 0) < 0 && errno == EINTR) {
    }
  }
}

void ChildProcess::drain_stderr() {
  if (!stderr_) return;
  std::string buffer(kPipeBytes / 16, '\0');
  // No more than the pipe holds, since a child may write without end.
  for (int round = 0; round < 16; ++round) {
    const ssize_t got = ::read(stderr_->get(), buffer.data(), buffer.size());
    if (got == 0) stderr_.reset();
    if (got <= 0) return;
    const std::string_view words(buffer.data(), got);
    if (on_stderr_) on_stderr_(words);
    stderr_tail_ += words;
    stderr_tail_.erase(0, stderr_tail_.size() - std::min(stderr_tail_.size(), kStderrTail));
  }
}

std::optional<std::string> ChildProcess::ending(double seconds) {
  for (const auto start = std::chrono::steady_clock::now();; drain_stderr()) {
    siginfo_t info{};
    waitid(P_PID, child_, &info, WEXITED | WSTOPPED | WNOHANG | WNOWAIT);
    if (info.si_code == CLD_EXITED) return text("ended with status {}", info.si_status);
    if (info.si_code == CLD_KILLED || info.si_code == CLD_DUMPED)
      return text("died of signal {} ({})", info.si_status, strsignal(info.si_status));
    if (info.si_code == CLD_STOPPED && (info.si_status == SIGTTIN || info.si_status == SIGTTOU))
      return "asked for the terminal, as for a password, which it cannot have";
    if (seconds_since(start) >= seconds) return std::nullopt;
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
}

void ChildProcess::wait_until_ready(int descriptor, short event, double patience) {
  const auto start = std::chrono::steady_clock::now();
  for (auto glanced = start;;) {
    std::array<pollfd, 2> watched{{{descriptor, event}, {stderr_ ? stderr_->get() : -1, POLLIN}}};
    poll(watched.data(), watched.size(), kGlanceMilliseconds);
    if (watched[1].revents != 0) drain_stderr();
    if (watched[0].revents != 0) return;
    // Something that the child started may hold the pipe open after its death.
    if (const auto how = ending(0); how && poll(watched.data(), 1, 0) == 0) throw PeerFailure(*how);
    // Time during which this process was suspended does not count against the child.
    if (seconds_since(glanced) > 1) patience += seconds_since(glanced);
    glanced = std::chrono::steady_clock::now();
    if (seconds_since(start) > patience)
      throw PeerFailure(text("gave no answer in {:.3g} s (see @engine-timeout)", patience));
  }
}

void ChildProcess::write(std::string_view bytes, double patience) {
  while (!bytes.empty()) {
    const ssize_t written = write_without_signal(stdin_->get(), bytes);
    if (written >= 0) {
      bytes.remove_prefix(written);
    } else if (errno == EAGAIN || errno == EINTR) {
      wait_until_ready(stdin_->get(), POLLOUT, patience);
    } else {
      throw PeerFailure(ending(1).value_or("closed its stdin"));
    }
  }
}

size_t ChildProcess::read(std::span<char> buffer, double patience) {
  for (;;) {
    wait_until_ready(stdout_->get(), POLLIN, patience);
    const ssize_t got = ::read(stdout_->get(), buffer.data(), buffer.size());
    if (got > 0) return got;
    if (got == 0 || (errno != EAGAIN && errno != EINTR))
      throw PeerFailure(ending(1).value_or("closed its stdout"));
  }
}

bool ChildProcess::has_answered() {
  std::array<pollfd, 2> watched{
      {{stdout_->get(), POLLIN}, {stderr_ ? stderr_->get() : -1, POLLIN}}};
  poll(watched.data(), watched.size(), kGlanceMilliseconds);
  drain_stderr();
  return watched[0].revents != 0 || ending(0);
}

void ChildProcess::ask_to_end() {
  stdin_.reset();
  ending(2);
  drain_stderr();
}

std::string ChildProcess::last_words() {
  drain_stderr();
  return stderr_tail_;
}

}  // namespace onnxtune::inline base
