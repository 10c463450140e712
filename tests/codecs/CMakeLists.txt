find_package(JPEG REQUIRED)
find_package(PNG REQUIRED)

gridsnip_library(image_files
  SOURCES image_files.cc
  PUBLIC gridsnip::core
  PRIVATE JPEG::JPEG PNG::PNG)

gridsnip_test(codecs
  SOURCES huffman_scan_test.cc image_test.cc npy_test.cc public_data_test.cc
  LINK gridsnip::codecs gridsnip::image_files JPEG::JPEG PNG::PNG)
