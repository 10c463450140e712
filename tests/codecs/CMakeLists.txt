find_package(JPEG REQUIRED)
find_package(PNG REQUIRED)

gridsnip_test(codecs
  SOURCES image_files.cc image_test.cc npy_test.cc public_data_test.cc
  LINK gridsnip::codecs JPEG::JPEG PNG::PNG)
