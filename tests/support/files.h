#pragma once

#include <functional>
#include <map>
#include <string>

#include "base/files.h"
#include "data/image/image.h"

namespace onnxtune::test {

/// A version 1 .npy around a header dictionary and raw data.
std::string npy_bytes(const std::string& dictionary, std::string_view data);
std::string npy_bytes(const Tensor& tensor);
void write_npz(const fs::path& path, const std::map<std::string, Tensor>& arrays);

/// `image` has 1, 3 or 4 channels; for JPEG, 4 means CMYK.
std::string png_bytes(const data::Image& image);
std::string jpeg_bytes(const data::Image& image);
data::Image flat_image(size_t width, size_t height, const std::vector<uint8_t>& colour);

/// The message of the InputError that `work` throws, or "no error".
std::string refusal(const std::function<void()>& work);

}  // namespace onnxtune::test
