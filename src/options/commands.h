#pragma once

#include <algorithm>
#include <array>
#include <string_view>

namespace onnxtune::options {

struct CommandHelp {
  std::string_view name;
  std::string_view description;
  std::string_view example;
};

inline constexpr auto kCommandHelp = std::to_array<CommandHelp>({
    {"tune", "Search for the smallest and the fastest model within a budget",
     "onnxtune tune model.onnx --data images --preprocess imagenet -o out"},
    {"quantize", "Convert a model to one format, or by a plan, with no search",
     "onnxtune quantize model.onnx --to int8 --data samples.npz -o model_int8.onnx"},
    {"convert", "Run a framework's converter, and prove the result against the source",
     "onnxtune convert hf://timm/resnet18.a1_in1k -o resnet18"},
    {"inspect", "Show a model's inputs, outputs, opset, layers and weight bytes",
     "onnxtune inspect model.onnx"},
    {"report", "Draw finished runs again, or summarise a folder of them",
     "onnxtune report runs --objectives error,size -o summary"},
    {"run", "Run and time a model on an engine; save or verify its outputs",
     "onnxtune run model.onnx --engine openvino -w 5 -n 50 --verify onnxruntime"},
    {"eval", "Measure models by their task: mAP, word error rate, perplexity, F1 and more",
     "onnxtune eval model.onnx out/smallest.onnx --data images --labels instances.json"},
    {"diff", "Compare models and engines, and find the layer where they part",
     "onnxtune diff model.onnx --engine ort --engine openvino --data samples.npz --layers -o out"},
    {"mutate", "Write variants with one fault each, and see whether the data would notice",
     "onnxtune mutate model.onnx --count 30 --data samples.npz -o mutants"},
    {"compat", "Say what a target device can run, and why not the rest",
     "onnxtune compat model.onnx --target my-npu.json -o out"},
    {"worker", "Serve this machine's engine over stdin and stdout",
     "onnxtune run model.onnx --engine 'exec:ssh board onnxtune worker'"},
});

inline const CommandHelp& help_of(std::string_view command) {
  return kCommandHelp.at(std::ranges::find(kCommandHelp, command, &CommandHelp::name) -
                         kCommandHelp.begin());
}

}  // namespace onnxtune::options
