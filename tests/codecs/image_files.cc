#include "gridsnip/tests/codecs/image_files.h"

#include <png.h>
#include <zlib.h>

#include <cstdio>
#include <cstdlib>
#include <random>

// clang-format off: it needs <cstdio> first.
#include <jpeglib.h>
// clang-format on

#include "absl/strings/str_cat.h"
#include "absl/types/span.h"

namespace gridsnip::testing {
namespace {

std::string Integer(uint32_t value, int bytes, bool big_endian = true) {
  std::string text;
  for (int i = 0; i < bytes; ++i) text.insert(big_endian ? 0 : i, 1, value >> (8 * i));
  return text;
}

}  // namespace

Bytes RandomBytes(int64_t count) {
  std::mt19937 random(count);
  Bytes bytes(count);
  for (uint8_t& byte : bytes) byte = random();
  return bytes;
}

std::string Exif(int orientation, bool big_endian) {
  const auto u16 = [&](int value) { return Integer(value, 2, big_endian); };
  const auto u32 = [&](int value) { return Integer(value, 4, big_endian); };
  const std::string entry = absl::StrCat(u16(0x0112), u16(3), u32(1), u16(orientation), u16(0));
  return absl::StrCat(big_endian ? "MM" : "II", u16(42), u32(8), u16(1), entry, u32(0));
}

std::string MakePng(PngSpec spec) {
  std::string file;
  png_structp codec = png_create_write_struct(PNG_LIBPNG_VER_STRING, nullptr, nullptr, nullptr);
  png_infop info = png_create_info_struct(codec);
  const auto append = [](png_structp writer, png_bytep bytes, size_t count) {
    static_cast<std::string*>(png_get_io_ptr(writer))->append(bytes, bytes + count);
  };
  png_set_write_fn(codec, &file, append, [](png_structp) {});
  png_set_IHDR(codec, info, spec.size.width, spec.size.height, spec.bit_depth, spec.color_type,
               spec.interlaced ? PNG_INTERLACE_ADAM7 : PNG_INTERLACE_NONE,
               PNG_COMPRESSION_TYPE_DEFAULT, PNG_FILTER_TYPE_DEFAULT);
  if (!spec.palette.empty()) {
    png_set_PLTE(codec, info, reinterpret_cast<png_const_colorp>(spec.palette.data()),
                 spec.palette.size() / 3);
  }
  if (!spec.palette_alpha.empty()) {
    png_set_tRNS(codec, info, spec.palette_alpha.data(), spec.palette_alpha.size(), nullptr);
  }
  std::vector<png_bytep> rows(spec.size.height);
  for (size_t y = 0; y < rows.size(); ++y) rows[y] = &spec.rows[y * spec.rows.size() / rows.size()];
  png_set_rows(codec, info, rows.data());
  png_write_png(codec, info, PNG_TRANSFORM_IDENTITY, nullptr);
  png_destroy_write_struct(&codec, &info);
  return file;
}

std::string WithChunk(std::string png, std::string_view before, std::string_view name,
                      std::string_view data) {
  const std::string body = absl::StrCat(name, data);
  const uint32_t checksum = crc32_z(0, reinterpret_cast<const Bytef*>(body.data()), body.size());
  return png.insert(png.find(before) - 4,
                    absl::StrCat(Integer(data.size(), 4), body, Integer(checksum, 4)));
}

std::string MakeJpeg(JpegSpec spec) {
  jpeg_error_mgr errors;
  jpeg_compress_struct codec = {.err = jpeg_std_error(&errors)};
  jpeg_create_compress(&codec);
  unsigned char* file = nullptr;
  unsigned long file_size = 0;
  jpeg_mem_dest(&codec, &file, &file_size);
  codec.image_height = spec.size.height;
  codec.image_width = spec.size.width;
  codec.input_components = spec.pixels.size() / (spec.size.height * spec.size.width);
  codec.in_color_space = spec.colors == JpegColors::kGray    ? JCS_GRAYSCALE
                         : spec.colors == JpegColors::kYCbCr ? JCS_RGB
                                                             : JCS_CMYK;
  jpeg_set_defaults(&codec);
  if (spec.colors == JpegColors::kYcck) jpeg_set_colorspace(&codec, JCS_YCCK);
  for (auto& component : absl::MakeSpan(codec.comp_info, codec.num_components)) {
    component.h_samp_factor = component.v_samp_factor = 1;
  }
  if (spec.subsampled) codec.comp_info[0].h_samp_factor = codec.comp_info[0].v_samp_factor = 2;
  jpeg_set_quality(&codec, spec.quality, TRUE);
  codec.restart_in_rows = spec.restart_rows;
  if (spec.progressive) jpeg_simple_progression(&codec);
  std::vector<jpeg_scan_info> scans;
  if (spec.many_scans) {
    for (int i = 0; i < DCTSIZE2 * codec.num_components; ++i) {
      scans.push_back({1, {i / DCTSIZE2}, i % DCTSIZE2, i % DCTSIZE2, 0, 0});
    }
    codec.scan_info = scans.data();
    codec.num_scans = scans.size();
  }
  jpeg_start_compress(&codec, TRUE);
  for (int64_t y = 0; y < spec.size.height; ++y) {
    JSAMPROW row = &spec.pixels[y * spec.size.width * codec.input_components];
    jpeg_write_scanlines(&codec, &row, 1);
  }
  jpeg_finish_compress(&codec);
  jpeg_destroy_compress(&codec);
  std::string result(file, file + file_size);
  std::free(file);
  return result;
}

std::string WithApp1(std::string jpeg, std::string_view data) {
  return jpeg.insert(2, absl::StrCat("\xFF\xE1", Integer(data.size() + 2, 2), data));
}

}  // namespace gridsnip::testing
