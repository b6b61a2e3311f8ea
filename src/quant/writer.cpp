#include "quant/writer.h"

namespace onnxtune::quant {

std::string Writer::constant(const std::string& wanted, Tensor value) {
  std::string name = fresh(wanted);
  graph_->constants[name] = std::move(value);
  return name;
}

graph::Node& Writer::node(const std::string& op, std::vector<std::string> inputs,
                          const std::string& output) {
  // Short, since a small model may have hundreds of these.
  return copy({.name = fresh(text("{}{}", op.front(), namer_->size())),
               .op = op,
               .inputs = std::move(inputs),
               .outputs = {output}});
}

std::string Writer::step(const std::string& op, std::vector<std::string> inputs,
                         std::map<std::string, graph::Attribute> attributes) {
  std::string output = fresh(text("t{}", namer_->size()));
  node(op, std::move(inputs), output).attributes = std::move(attributes);
  return output;
}

const std::string& Writer::shared_step(const std::string& op,
                                       const std::vector<std::string>& inputs) {
  std::string& output = steps_[{op, inputs}];
  if (output.empty()) output = step(op, inputs);
  return output;
}

void Writer::cast(const std::string& input, const std::string& output, DataType type) {
  node("Cast", {input}, output).attributes["to"] = int64_t{std::to_underlying(type)};
}

std::string Writer::cast(const std::string& input, DataType type) {
  return step("Cast", {input}, {{"to", int64_t{std::to_underlying(type)}}});
}

std::string Writer::reshape(const std::string& input, Shape shape) {
  return step("Reshape",
              {input, constant(text("s{}", namer_->size()), vector_tensor(std::move(shape)))});
}

const std::string& Writer::zero_point(const QuantParams& quant, DataType type) {
  return shared(to_codes(scalar(0.0F), type, quant));
}

const std::string& Writer::shared(const Tensor& value) {
  std::string& name = shared_[{value.type(), value.shape(), std::string(value.bytes())}];
  if (name.empty()) name = constant(text("c{}", namer_->size()), value);
  return name;
}

void Writer::round_trip(const std::string& name, const std::string& input,
                        const std::string& output, const QuantParams& quant, DataType type) {
  const std::string scale = constant(name + ".s", scalar(quant.scale));
  const std::string& zero = zero_point(quant, type);
  const std::string codes = fresh(name + ".q");
  node("QuantizeLinear", {input, scale, zero}, codes);
  node("DequantizeLinear", {codes, scale, zero}, output);
}

std::string Writer::quantized_constant(const std::string& name, const Tensor& values,
                                       const QuantParams& quant, DataType type) {
  return step("DequantizeLinear",
              {constant(name + ".q", to_codes(values, type, quant)),
               constant(name + ".s", scalar(quant.scale)), zero_point(quant, type)});
}

Tensor to_codes(const Tensor& values, DataType type, const QuantParams& quant) {
  const bool is_signed = type == DataType::kInt8 || type == DataType::kInt16;
  const unsigned sign = is_signed ? quant.top() / 2U + 1 : 0;
  std::string bytes;
  for (const float value : values.values<float>()) {
    const unsigned code = quant.quantize(value) ^ sign;
    bytes += static_cast<char>(code);
    if (quant.bits == kWideBits) bytes += static_cast<char>(code >> 8U);
  }
  return {type, values.shape(), Bytes::own(std::move(bytes))};
}

}  // namespace onnxtune::quant
