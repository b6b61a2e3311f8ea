#include <gmock/gmock.h>

#include "base/process.h"
#include "engine/server.h"
#include "engine/spec.h"
#include "support/models.h"

namespace onnxtune::engine {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Pair;

/// Hands over at most `step` bytes at a time, as a pipe may.
MessageReader::Read from_stream(std::string_view& bytes, size_t step) {
  return [&bytes, step](std::span<char> buffer) {
    if (bytes.empty()) throw PeerFailure("ended");
    const size_t count = bytes.copy(buffer.data(), std::min(step, buffer.size()));
    bytes.remove_prefix(count);
    return count;
  };
}

TEST(Protocol, CarriesTensorsHoweverTheStreamIsCut) {
  const Tensors sent{vector_tensor(std::vector<float>(500'000, 1.5F)), Tensor(),
                     string_tensor({2}, std::vector<std::string>{"a\n{", ""}), scalar<int64_t>(-1)};
  Message message;
  put_tensors(message, sent);
  std::string stream;
  for (int i = 0; i < 2; ++i)
    write_message(message, [&](std::string_view part) { stream += part; });
  for (const size_t step : {7UL, 4096UL, SIZE_MAX}) {
    std::string_view left = stream;
    MessageReader reader;
    for (int i = 0; i < 2; ++i) {
      const Tensors got = tensors_in(reader.next(from_stream(left, step)));
      EXPECT_TRUE(std::ranges::equal(got, sent, {}, &Tensor::bytes, &Tensor::bytes));
      EXPECT_TRUE(std::ranges::equal(got, sent, {}, &Tensor::type, &Tensor::type));
    }
    EXPECT_TRUE(left.empty());
  }
}

TEST(Protocol, RefusesWhatIsNoMessage) {
  const std::string deep = "{\"a\":" + std::string(100'000, '[') + "\n";
  for (std::string_view bytes : std::initializer_list<std::string_view>{
           "Welcome", "{oops}\n", "{\"blobs\":[-1]}\n", "{\"blobs\":[999999999999999]}\nab", deep})
    EXPECT_THROW(MessageReader().next(from_stream(bytes, 100)), PeerFailure);
}

TEST(Server, AnswersRequestsAndGoesOnAfterBadOnes) {
  Server server({}, nullptr);
  const auto refusal = [&](const Message& request) {
    return server.answer(request).header.value("error", "");
  };
  Message run{.header = {{"op", "run"}, {"model", 7}, {"repeats", 3}}};
  put_tensors(run, {vector_tensor<float>({-1, 2})});
  EXPECT_THAT(refusal(run), HasSubstr("did not begin with hello"));
  EXPECT_EQ(refusal({.header = {{"op", "hello"}, {"protocol", 1}}}), "");
  EXPECT_THAT(refusal(run), HasSubstr("not loaded"));
  EXPECT_THAT(refusal({.header = {{"op", "dance"}}}), HasSubstr("does not know"));

  Message load{.header = {{"op", "load"}, {"model", 7}}};
  put_package(load, package_of(graph::parse_model_text(
                        R"(<ir_version: 8, opset_import: ["": 17]>
                           g (float[2] x) => (float[2] y) { y = Neg(x) })")));
  EXPECT_EQ(refusal(load), "");
  const Message reply = server.answer(run);
  EXPECT_EQ(reply.header.at("seconds").size(), 3);
  EXPECT_THAT(tensors_in(reply).at(0).values<float>(), ElementsAre(1, -2));
  EXPECT_EQ(refusal({.header = {{"op", "unload"}, {"model", 7}}}), "");
  EXPECT_THAT(refusal(run), HasSubstr("not loaded"));
}

TEST(Package, StaysInsideItsFolder) {
  const TempFolder folder;
  const Package package{.files = {{"a/../../model.onnx", Bytes::own("x")}}};
  EXPECT_THROW(unpack(package, folder.path() / "inner"), InputError);
  EXPECT_TRUE(fs::is_empty(folder.path()));
}

TEST(EngineSpec, KeepsCommasThatBelongToAValue) {
  EXPECT_THAT(
      parse_engine_spec(R"(tvm:disable=A, B,target={"kind":"llvm","mcpu":"a=b"},opt=2)").options,
      ElementsAre(Pair("disable", "A,B"), Pair("opt", "2"),
                  Pair("target", R"({"kind":"llvm","mcpu":"a=b"})")));
  EXPECT_EQ(parse_engine_spec("exec:ssh -p 22 a:b,c=d").command, "ssh -p 22 a:b,c=d");
  EXPECT_THROW(parse_engine_spec("ort:opt=1,opt=2"), InputError);
}

TEST(EngineSpec, StoresNoProgramAndNoHost) {
  const auto stored = [](const char* spec) { return spec_for_loading(parse_engine_spec(spec)); };
  EXPECT_EQ(stored("openvino:python=./x,device=GPU"), "openvino:device=GPU");
  EXPECT_EQ(stored("tvm:cc=./x,opt=2"), "tvm");
  EXPECT_EQ(stored("tvm:rpc=board:9090"), "");
  EXPECT_EQ(stored("exec:./x"), "");
}

}  // namespace
}  // namespace onnxtune::engine
