#include "cli/completion.h"

#include <algorithm>
#include <map>

#include "base/error.h"

namespace onnxtune::cli {
namespace {

constexpr const char* kShells = "bash zsh fish";

struct Flag {
  options::Words names;
  std::string help;
  options::OptionField field;
};

std::vector<Flag> command_flags(const Command& command) {
  std::vector<Flag> flags{
      {{"-h", "--help"}, "Print this help message and exit", {options::ValueKind::kSwitch}}};
  for (const options::Option& option : command.options) {
    if (option.has_flag) flags.push_back({flags_of(option), option.help, option.field});
  }
  return flags;
}

std::string bash_script(const std::vector<Command>& commands) {
  std::vector<std::string> names;
  std::string flags_by_command;
  std::map<std::string, std::string> values_by_flag;
  for (const Command& command : commands) {
    names.push_back(command.name);
    std::vector<std::string> flags;
    for (const Flag& flag : command_flags(command)) {
      flags.append_range(flag.names);
      if (!flag.field.choices.empty())
        values_by_flag[flag.names.back()] = join(flag.field.choices, " ");
    }
    flags_by_command += text("      {}) choices='{}' ;;\n", command.name, join(flags, " "));
  }
  std::string values;
  for (const auto& [flag, words] : values_by_flag)
    values += text("      {}) choices='{}' ;;\n", flag, words);
  return text(R"sh(_onnxtune() {{
  local word=${{COMP_WORDS[COMP_CWORD]}} choices= head=
  if [[ $COMP_CWORD == 1 ]]; then
    choices='{} --help --version'
  elif [[ $word == -* ]]; then
    case ${{COMP_WORDS[1]}} in
{}    esac
  else
    case ${{COMP_WORDS[COMP_CWORD - 1]}} in
{}      completion) choices='{}' ;;
    esac
  fi
  [[ $word != *,* ]] || head=${{word%,*}},
  COMPREPLY=()
  local choice
  for choice in $choices; do
    [[ $head$choice != "$word"* ]] || COMPREPLY+=("$head$choice")
  done
}}
complete -o default -F _onnxtune onnxtune
)sh",
              join(names, " "), flags_by_command, values, kShells);
}

/// Drops the characters that zsh or fish would treat as special between single quotes.
std::string plain_help(std::string help) {
  std::erase_if(help, [](char c) { return std::string_view("'[]\\").contains(c); });
  return help;
}

std::string zsh_script(const std::vector<Command>& commands) {
  std::string listed;
  std::string cases;
  for (const Command& command : commands) {
    listed += text(" \\\n      '{}[{}]'", command.name, plain_help(command.description));
    cases += text("    {}) _arguments", command.name);
    for (const Flag& flag : command_flags(command)) {
      std::string value = flag.field.kind == options::ValueKind::kSwitch ? "" : ":value:_files";
      if (const std::string words = join(flag.field.choices, " "); !words.empty()) {
        value = flag.field.is_list ? text(":value:_values -s , value {}", words)
                                   : text(":value:{{compadd {} || _files}}", words);
      }
      for (const std::string& name : flag.names)
        cases += text(" \\\n      '*{}[{}]{}'", name, plain_help(flag.help), value);
    }
    cases += command.name == "completion" ? text(" ':shell:({})' ;;\n", kShells)
                                          : " '*:file:_files' ;;\n";
  }
  return text(R"sh(#compdef onnxtune
_onnxtune() {{
  if (( CURRENT == 2 )); then
    _values command{}
    return
  fi
  shift words
  (( CURRENT-- ))
  case $words[1] in
{}  esac
}}
if [[ $funcstack[1] == _onnxtune ]]; then _onnxtune; else compdef _onnxtune onnxtune; fi
)sh",
              listed, cases);
}

std::string fish_script(const std::vector<Command>& commands) {
  std::string script = text(
      "complete -c onnxtune -n '__fish_seen_subcommand_from completion' -f -a '{}'\n", kShells);
  for (const Command& command : commands) {
    script += text("complete -c onnxtune -n __fish_use_subcommand -f -a {} -d '{}'\n", command.name,
                   plain_help(command.description));
    for (const Flag& flag : command_flags(command)) {
      script += text("complete -c onnxtune -n '__fish_seen_subcommand_from {}'", command.name);
      for (const std::string& name : flag.names)
        script += name.starts_with("--") ? " -l " + name.substr(2) : " -s " + name.substr(1);
      if (flag.field.kind != options::ValueKind::kSwitch) script += " -r";
      if (const std::string words = join(flag.field.choices, " "); !words.empty())
        script += text("{} -a '{}'",
                       flag.field.kind == options::ValueKind::kNameOrPath ? "" : " -f", words);
      script += text(" -d '{}'\n", plain_help(flag.help));
    }
  }
  return script;
}

}  // namespace

std::string completion_script(const std::string& shell, const std::vector<Command>& commands) {
  if (shell == "bash") return bash_script(commands);
  if (shell == "zsh") return zsh_script(commands);
  if (shell == "fish") return fish_script(commands);
  throw input_error("completion needs a shell: bash, zsh or fish");
}

}  // namespace onnxtune::cli
