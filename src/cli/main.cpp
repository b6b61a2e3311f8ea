#include <csignal>
#include <new>

#include "cli/interrupts.h"
#include "cli/parser.h"

int main(int argc, char** argv) {
  using namespace onnxtune;
  // A limit on file size is then reported like a full disk, and partial files are removed.
  std::signal(SIGXFSZ, SIG_IGN);
  options::Invocation invocation;
  cli::Console console(invocation);
  try {
    const auto work = cli::parse(cli::all_commands(invocation, console), argc, argv);
    if (!work) return cli::kDone;
    cli::tidy_up_on_signals();
    const Result result = work();
    std::signal(SIGPIPE, SIG_DFL);  // Nothing is left to tidy, and `| head` is no error.
    return console.finish(result);
  } catch (const InputError& error) {
    console.error(error.what());
    return cli::kBadInput;
  } catch (const EngineError& error) {
    console.error(error.what());
    return cli::kEngineFailed;
  } catch (const std::bad_alloc&) {
    console.error("out of memory; try fewer --jobs or --samples");
    return cli::kBadInput;
  } catch (const std::exception& error) {
    console.error(std::string("this is a bug in onnxtune; please report it: ") + error.what());
    return cli::kOurBug;
  }
}
