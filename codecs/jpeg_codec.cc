#include "gridsnip/codecs/jpeg_codec.h"

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstdlib>

// clang-format off: jerror.h depends on the settings that jpeglib.h brings in.
#include <jpeglib.h>
#include <jerror.h>
// clang-format on

#include "absl/cleanup/cleanup.h"
#include "gridsnip/codecs/error_trap.h"
#include "gridsnip/codecs/huffman_scan.h"
#include "gridsnip/codecs/orientation.h"
#include "gridsnip/core/names.h"

namespace gridsnip::codecs {
namespace {

// Encoders write about ten. Each is a pass over the whole image, however few bytes it has.
constexpr int kMostScans = 100;

struct JpegErrors : jpeg_error_mgr {
  explicit JpegErrors(std::string_view context) : jpeg_error_mgr{}, trap(context) {
    jpeg_std_error(this);
    error_exit = Fail;
    emit_message = Warn;
  }

  [[noreturn]] static void Fail(j_common_ptr codec) {
    auto& self = *static_cast<JpegErrors*>(codec->err);
    if (self.reached_end) self.trap.Fail("the file is truncated");
    std::array<char, JMSG_LENGTH_MAX> cause{};
    self.format_message(codec, cause.data());
    self.trap.Fail(cause.data());
  }

  // libjpeg only warns when it makes pixels up, so all but the harmless warnings are failures.
  static void Warn(j_common_ptr codec, int level) {
    auto& self = *static_cast<JpegErrors*>(codec->err);
    if (level >= 0) return;  // Tracing.
    ++self.num_warnings;
    switch (self.msg_code) {
      case JWRN_ADOBE_XFORM:
      case JWRN_EXTRANEOUS_DATA:
      case JWRN_JFIF_MAJOR:
      case JWRN_NOT_SEQUENTIAL:
        return;
      case JWRN_JPEG_EOF:
        self.reached_end = true;
        if (self.end_marker_is_optional) return;
        [[fallthrough]];
      default:
        Fail(codec);
    }
  }

  ErrorTrap trap;
  bool reached_end = false;
  bool end_marker_is_optional = false;
};

// Null when the file does not define it.
template <typename Table, size_t kCount>
const Table* Numbered(Table* const (&tables)[kCount], size_t number) {
  return number < kCount ? tables[number] : nullptr;
}

HuffmanTable TableOf(const JHUFF_TBL& table) {
  return {std::span(table.bits).subspan<1>(), table.huffval};
}

class JpegDecoder final : public Decoder {
 public:
  explicit JpegDecoder(std::string_view file) : file_(file) {
    codec_.err = &errors_;
    codec_.client_data = this;
  }

  ~JpegDecoder() override { jpeg_destroy_decompress(&codec_); }

  absl::StatusOr<StoredImage> ReadHeader(ColorMode mode) override {
    GRIDSNIP_RETURN_IF_ERROR(errors_.trap.Run([&] {
      jpeg_create_decompress(&codec_);
      codec_.progress = &progress_;
      jpeg_mem_src(&codec_, reinterpret_cast<const unsigned char*>(file_.data()), file_.size());
      jpeg_set_marker_processor(&codec_, JPEG_APP0 + 1, NoteExif);
      jpeg_read_header(&codec_, TRUE);
    }));
    if (codec_.data_precision != 8 || codec_.jpeg_color_space == JCS_UNKNOWN) {
      return Invalid("the JPEG has ", codec_.num_components, " components of ",
                     codec_.data_precision, " bits; expected 1, 3 or 4 components of 8 bits");
    }
    const bool multiple_scans = jpeg_has_multiple_scans(&codec_) != 0;
    // A lone Huffman scan has a warning of its own for missing data. Other files end silently.
    errors_.end_marker_is_optional = !multiple_scans && codec_.arith_code == 0;
    const PixelFormat format = ChooseFormat(mode);
    return StoredImage{.size = {codec_.image_height, codec_.image_width},
                       .format = format,
                       .exif = exif_,
                       .scratch_bytes = ScratchBytes(multiple_scans)};
  }

  bool HasOneFlawlessScan(ParallelFor parallel_for) const override {
    const bool is_gray = codec_.jpeg_color_space == JCS_GRAYSCALE;
    const int unit_width = DCTSIZE * codec_.max_h_samp_factor;
    const int unit_height = DCTSIZE * codec_.max_v_samp_factor;
    // Another decoder may read a header otherwise where libjpeg has to make allowances.
    if (!errors_.end_marker_is_optional || errors_.num_warnings > 0 || codec_.Ss != 0 ||
        codec_.Se != DCTSIZE2 - 1 || codec_.Ah != 0 || codec_.Al != 0 ||
        (is_gray ? unit_width * unit_height != DCTSIZE2 : codec_.jpeg_color_space != JCS_YCbCr)) {
      return false;
    }
    HuffmanScan scan = {.bytes = {reinterpret_cast<const char*>(codec_.src->next_input_byte),
                                  codec_.src->bytes_in_buffer},
                        .units = int64_t{(codec_.image_width + unit_width - 1) / unit_width} *
                                 ((codec_.image_height + unit_height - 1) / unit_height),
                        .restart_interval = codec_.restart_interval};
    for (const auto* component : absl::MakeSpan(codec_.cur_comp_info, codec_.comps_in_scan)) {
      const JHUFF_TBL* dc = Numbered(codec_.dc_huff_tbl_ptrs, component->dc_tbl_no);
      const JHUFF_TBL* ac = Numbered(codec_.ac_huff_tbl_ptrs, component->ac_tbl_no);
      if (dc == nullptr || ac == nullptr ||
          Numbered(codec_.quant_tbl_ptrs, component->quant_tbl_no) == nullptr) {
        return false;
      }
      scan.components.push_back(
          {TableOf(*dc), TableOf(*ac), component->h_samp_factor * component->v_samp_factor});
    }
    return IsFlawless(scan, parallel_for);
  }

  absl::Status ReadRows(int64_t count, uint8_t* rows) override {
    return errors_.trap.Run([&] {
      if (codec_.output_scanline == 0) jpeg_start_decompress(&codec_);
      for (int64_t y = 0; y < count; ++y) {
        JSAMPROW row = rows + y * codec_.output_width * codec_.output_components;
        jpeg_read_scanlines(&codec_, &row, 1);
      }
    });
  }

 private:
  // Unlike jpeg_save_markers this allocates nothing, however many segments a file has.
  static boolean NoteExif(j_decompress_ptr codec) {
    auto& self = *static_cast<JpegDecoder*>(codec->client_data);
    const jpeg_source_mgr& source = *codec->src;
    const size_t length =
        source.bytes_in_buffer < 2
            ? 2
            : std::max(2, source.next_input_byte[0] * 256 + source.next_input_byte[1]);
    if (length > source.bytes_in_buffer) self.errors_.trap.Fail("the file is truncated");
    const std::string_view segment(reinterpret_cast<const char*>(source.next_input_byte) + 2,
                                   length - 2);
    if (self.exif_.empty() && segment.starts_with(kExifPrefix)) self.exif_ = segment;
    source.skip_input_data(codec, length);
    return TRUE;
  }

  static void BoundScans(j_common_ptr codec) {
    auto& self = *static_cast<JpegDecoder*>(codec->client_data);
    if (self.codec_.input_scan_number > kMostScans) {
      self.errors_.trap.Fail("it has more than 100 scans");
    }
  }

  PixelFormat ChooseFormat(ColorMode mode) {
    if (codec_.num_components == 4) return PixelFormat::kInvertedCmyk;
    const PixelFormat format =
        WantedFormat(codec_.num_components == 1 ? PixelFormat::kGray : PixelFormat::kRgb, mode);
    codec_.out_color_space = format == PixelFormat::kGray  ? JCS_GRAYSCALE
                             : format == PixelFormat::kBgr ? JCS_EXT_BGR
                                                           : JCS_RGB;
    return format;
  }

  [[nodiscard]] int64_t ScratchBytes(bool multiple_scans) const {
    constexpr int64_t kTableBytes = 64 << 10;
    constexpr int64_t kBufferedRows = 48;
    int64_t bytes = kTableBytes + kBufferedRows * codec_.image_width * codec_.num_components;
    if (!multiple_scans) return bytes;
    // Every coefficient is kept until the last scan.
    for (const auto& component : absl::MakeSpan(codec_.comp_info, codec_.num_components)) {
      bytes += int64_t{sizeof(JBLOCK)} * (component.width_in_blocks + component.h_samp_factor) *
               (component.height_in_blocks + component.v_samp_factor);
    }
    return bytes;
  }

  std::string_view file_;
  std::string_view exif_;
  JpegErrors errors_{"cannot decode the JPEG"};
  jpeg_progress_mgr progress_ = {.progress_monitor = BoundScans};
  jpeg_decompress_struct codec_ = {};
};

}  // namespace

std::unique_ptr<Decoder> MakeJpegDecoder(std::string_view file) {
  return std::make_unique<JpegDecoder>(file);
}

absl::StatusOr<std::string> EncodeJpeg(const Tensor& image, int quality) {
  GRIDSNIP_RETURN_IF_ERROR(image.Check("the image"));
  const Shape& shape = image.shape;
  if (image.type != ElementType::kUint8 || shape.size() != 3 || shape[2] != 3 ||
      std::max(shape[0], shape[1]) > JPEG_MAX_DIMENSION) {
    return Invalid("a JPEG cannot hold ", Name(image.type), " of shape ", ShapeText(shape),
                   "; expected uint8 [H,W,3] with sides up to ", JPEG_MAX_DIMENSION);
  }
  std::string pixels(image.bytes);
  JpegErrors errors("cannot encode the JPEG");
  jpeg_compress_struct codec = {.err = &errors};
  unsigned char* file = nullptr;
  unsigned long file_size = 0;
  const absl::Cleanup release = [&] {
    jpeg_destroy_compress(&codec);
    std::free(file);
  };
  GRIDSNIP_RETURN_IF_ERROR(errors.trap.Run([&] {
    jpeg_create_compress(&codec);
    jpeg_mem_dest(&codec, &file, &file_size);
    codec.image_height = shape[0];
    codec.image_width = shape[1];
    codec.input_components = 3;
    codec.in_color_space = JCS_RGB;
    jpeg_set_defaults(&codec);
    jpeg_set_quality(&codec, quality, TRUE);
    jpeg_start_compress(&codec, TRUE);
    for (int64_t y = 0; y < shape[0]; ++y) {
      auto* row = reinterpret_cast<JSAMPROW>(&pixels[y * shape[1] * 3]);
      jpeg_write_scanlines(&codec, &row, 1);
    }
    jpeg_finish_compress(&codec);
  }));
  return std::string(reinterpret_cast<const char*>(file), file_size);
}

}  // namespace gridsnip::codecs
