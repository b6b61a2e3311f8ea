#include "support/files.h"

#include <png.h>
#include <turbojpeg.h>
#include <zip.h>

#include <list>

namespace onnxtune::test {

std::string npy_bytes(const std::string& dictionary, std::string_view data) {
  std::string bytes("\x93NUMPY\x01\x00", 8);
  bytes += static_cast<char>(dictionary.size() % 256);
  bytes += static_cast<char>(dictionary.size() / 256);
  return bytes + dictionary + std::string(data);
}

std::string npy_bytes(const Tensor& tensor) {
  std::string shape;
  for (const int64_t size : tensor.shape()) shape += text("{}, ", size);
  // "float32", "int64", "uint8" and "bool" begin with NumPy's letter for their kind.
  return npy_bytes(text("{{'descr': '<{}{}', 'fortran_order': False, 'shape': ({}), }}\n",
                        to_string(tensor.type()).front(), element_size(tensor.type()), shape),
                   tensor.bytes());
}

void write_npz(const fs::path& path, const std::map<std::string, Tensor>& arrays) {
  fs::create_directories(path.parent_path());
  zip_t* archive = zip_open(path.c_str(), ZIP_CREATE | ZIP_TRUNCATE, nullptr);
  std::list<std::string> members;
  for (const auto& [name, tensor] : arrays) {
    const std::string& bytes = members.emplace_back(npy_bytes(tensor));
    zip_file_add(archive, (name + ".npy").c_str(),
                 zip_source_buffer(archive, bytes.data(), bytes.size(), 0), ZIP_FL_ENC_UTF_8);
  }
  ensure(zip_close(archive) == 0, "an archive that can be written");
}

std::string png_bytes(const data::Image& image) {
  constexpr std::array<png_uint_32, 5> kFormats{0, PNG_FORMAT_GRAY, 0, PNG_FORMAT_RGB,
                                                PNG_FORMAT_RGBA};
  png_image png{.version = PNG_IMAGE_VERSION,
                .width = static_cast<png_uint_32>(image.width),
                .height = static_cast<png_uint_32>(image.height),
                .format = kFormats.at(image.channels)};
  std::string bytes(2 * image.pixels.size() + 1024, '\0');
  png_alloc_size_t size = bytes.size();
  png_image_write_to_memory(&png, bytes.data(), &size, 0, image.pixels.data(), 0, nullptr);
  return bytes.substr(0, size);
}

std::string jpeg_bytes(const data::Image& image) {
  constexpr std::array<int, 5> kFormats{0, TJPF_GRAY, 0, TJPF_RGB, TJPF_CMYK};
  tjhandle encoder = tj3Init(TJINIT_COMPRESS);
  tj3Set(encoder, TJPARAM_QUALITY, 100);
  tj3Set(encoder, TJPARAM_SUBSAMP, image.channels == 1 ? TJSAMP_GRAY : TJSAMP_444);
  unsigned char* buffer = nullptr;
  size_t size = 0;
  tj3Compress8(encoder, image.pixels.data(), static_cast<int>(image.width), 0,
               static_cast<int>(image.height), kFormats.at(image.channels), &buffer, &size);
  std::string bytes(reinterpret_cast<const char*>(buffer), size);
  tj3Free(buffer);
  tj3Destroy(encoder);
  return bytes;
}

data::Image flat_image(size_t width, size_t height, const std::vector<uint8_t>& colour) {
  data::Image image{width, height, colour.size(), {}};
  for (size_t i = 0; i < width * height * colour.size(); ++i) {
    image.pixels.push_back(colour[i % colour.size()]);
  }
  return image;
}

std::string refusal(const std::function<void()>& work) {
  try {
    work();
  } catch (const InputError& error) {
    return error.what();
  }
  return "no error";
}

}  // namespace onnxtune::test
