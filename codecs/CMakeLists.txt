find_package(JPEG REQUIRED)
find_package(PNG 1.6 REQUIRED)
find_package(ZLIB REQUIRED)

# libexif installs no CMake package.
find_path(EXIF_INCLUDE_DIR libexif/exif-data.h REQUIRED)
find_library(EXIF_LIBRARY exif REQUIRED)

gridsnip_library(codecs
  SOURCES huffman_scan.cc image.cc jpeg_codec.cc npy.cc orientation.cc pixel_format.cc png_codec.cc
  PUBLIC gridsnip::core
  PRIVATE absl::cleanup JPEG::JPEG PNG::PNG ZLIB::ZLIB ${EXIF_LIBRARY})
target_include_directories(gridsnip_codecs SYSTEM PRIVATE ${EXIF_INCLUDE_DIR})
if(GRIDSNIP_SANITIZER STREQUAL "address")
  target_compile_definitions(gridsnip_codecs PRIVATE GRIDSNIP_FUZZED)
endif()
