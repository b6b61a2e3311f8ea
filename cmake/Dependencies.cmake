find_package(Threads REQUIRED)
find_package(ONNX REQUIRED CONFIG)
find_package(Eigen3 REQUIRED CONFIG)
find_package(hwy REQUIRED CONFIG)
find_package(nlohmann_json REQUIRED CONFIG)
find_package(CLI11 REQUIRED CONFIG)
find_package(indicators REQUIRED CONFIG)

find_package(PkgConfig REQUIRED)
pkg_check_modules(codecs REQUIRED IMPORTED_TARGET libturbojpeg libpng libwebp libzip libxxhash
                                                  libutf8proc sndfile soxr)
pkg_check_modules(parsers REQUIRED IMPORTED_TARGET libpcre2-8 pugixml yaml-cpp)
pkg_check_modules(downloads REQUIRED IMPORTED_TARGET libcurl libcrypto)

# ONNX Runtime's own CMake config names an include path that holds no headers.
find_path(ORT_INCLUDE_DIR onnxruntime_cxx_api.h
          PATH_SUFFIXES onnxruntime/core/session onnxruntime REQUIRED)
find_library(ORT_LIBRARY onnxruntime REQUIRED)
add_library(ort SHARED IMPORTED)
set_target_properties(ort PROPERTIES IMPORTED_LOCATION "${ORT_LIBRARY}"
                                     INTERFACE_INCLUDE_DIRECTORIES "${ORT_INCLUDE_DIR}")

# The keys of the runtime's session configuration, so that a misspelt one can be refused.
file(READ "${ORT_INCLUDE_DIR}/onnxruntime_session_options_config_keys.h" ort_header)
string(REGEX MATCHALL "\"[a-z_]+\\.[A-Za-z0-9_.]+\"" ORT_CONFIG_KEYS "${ort_header}")
list(JOIN ORT_CONFIG_KEYS " " ORT_CONFIG_KEYS)
string(REPLACE "\"" "" ORT_CONFIG_KEYS "${ORT_CONFIG_KEYS}")
