#include "gridsnip/codecs/png_codec.h"

#include <png.h>
#include <zlib.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "absl/cleanup/cleanup.h"
#include "gridsnip/codecs/error_trap.h"
#include "gridsnip/core/names.h"

namespace gridsnip::codecs {
namespace {

constexpr int64_t kLongestSide = 1 << 24;

[[noreturn]] void Fail(png_structp codec, const char* cause) {
  static_cast<ErrorTrap*>(png_get_error_ptr(codec))->Fail(cause);
}

// libpng warns only of what leaves the pixels whole.
void IgnoreWarning(png_structp, const char*) {}

// libpng would reach a chunk that follows the pixels, as some editors write it, only after them.
std::string_view FindExif(std::string_view file) {
  constexpr size_t kFraming = 12;  // A length and a name before the data, and a checksum after.
  file.remove_prefix(kPngSignature.size());
  while (file.size() >= kFraming) {
    const auto* chunk = reinterpret_cast<png_const_bytep>(file.data());
    const size_t length = png_get_uint_32(chunk);
    const std::string_view name = file.substr(4, 4);
    if (length > file.size() - kFraming || name == "IEND") break;
    if (name == "eXIf") {
      const bool intact = crc32_z(0, chunk + 4, length + 4) == png_get_uint_32(chunk + 8 + length);
      return intact ? file.substr(8, length) : "";
    }
    file.remove_prefix(kFraming + length);
  }
  return "";
}

class PngDecoder final : public Decoder {
 public:
  explicit PngDecoder(std::string_view file) : file_(file), unread_(file) {}

  ~PngDecoder() override { png_destroy_read_struct(&codec_, &info_, nullptr); }

  absl::StatusOr<StoredImage> ReadHeader(ColorMode mode) override {
    GRIDSNIP_RETURN_IF_ERROR(trap_.Run([&] {
      codec_ = png_create_read_struct(PNG_LIBPNG_VER_STRING, &trap_, Fail, IgnoreWarning);
      info_ = png_create_info_struct(codec_);
      if (info_ == nullptr) trap_.Fail("out of memory");
      png_set_read_fn(codec_, &unread_, ReadBytes);
      png_set_user_limits(codec_, PNG_UINT_31_MAX, PNG_UINT_31_MAX);
      // Every ancillary chunk but tRNS is skipped unread, so none needs a limit on its size.
      png_set_keep_unknown_chunks(codec_, PNG_HANDLE_CHUNK_NEVER, nullptr, -1);
      png_set_chunk_malloc_max(codec_, 0);
      png_read_info(codec_, info_);
    }));
    const Size size = {png_get_image_height(codec_, info_), png_get_image_width(codec_, info_)};
    if (std::max(size.height, size.width) > kLongestSide) {
      return Invalid("the PNG is ", size.height, " by ", size.width,
                     " pixels; expected sides up to ", kLongestSide);
    }
    const bool deep = png_get_bit_depth(codec_, info_) == 16 && mode == ColorMode::kUnchanged;
    // The inflater's state, and two rows of the widest pixels.
    const int64_t scratch_bytes = (64 << 10) + 2 * 8 * size.width;
    stored_ = {.size = size,
               .format = ExpandedFormat(),
               .type = deep ? ElementType::kUint16 : ElementType::kUint8,
               .interlaced = png_get_interlace_type(codec_, info_) != PNG_INTERLACE_NONE,
               .exif = FindExif(file_),
               .scratch_bytes = scratch_bytes};
    return stored_;
  }

  // Reading the last row checks the last checksum, so whatever follows the pixels is left unread.
  absl::Status ReadRows(int64_t count, uint8_t* rows) override {
    return trap_.Run([&] {
      if (passes_ == 0) Start();
      for (int pass = 0; pass < passes_; ++pass) {
        for (int64_t y = 0; y < count; ++y) {
          png_read_row(codec_, rows + y * stored_.RowBytes(), nullptr);
        }
      }
    });
  }

 private:
  static void ReadBytes(png_structp codec, png_bytep bytes, size_t count) {
    auto& unread = *static_cast<std::string_view*>(png_get_io_ptr(codec));
    if (count > unread.size()) png_error(codec, "the file is truncated");
    std::memcpy(bytes, unread.data(), count);
    unread.remove_prefix(count);
  }

  // What png_set_expand will give. Asking libpng would make it allocate its rows.
  [[nodiscard]] PixelFormat ExpandedFormat() const {
    const int color_type = png_get_color_type(codec_, info_);
    const bool alpha = (color_type & PNG_COLOR_MASK_ALPHA) != 0 ||
                       png_get_valid(codec_, info_, PNG_INFO_tRNS) != 0;
    if ((color_type & PNG_COLOR_MASK_COLOR) != 0) {
      return alpha ? PixelFormat::kRgba : PixelFormat::kRgb;
    }
    return alpha ? PixelFormat::kGrayAlpha : PixelFormat::kGray;
  }

  void Start() {
    png_set_expand(codec_);
    if (stored_.type == ElementType::kUint16) {
      png_set_swap(codec_);
    } else {
      png_set_scale_16(codec_);
    }
    passes_ = png_set_interlace_handling(codec_);
    png_read_update_info(codec_, info_);
    // Were the two ever to differ, libpng would write outside the rows or leave them stale.
    if (std::cmp_not_equal(png_get_rowbytes(codec_, info_), stored_.RowBytes())) {
      trap_.Fail("its chunks disagree about its channels");
    }
  }

  std::string_view file_;
  std::string_view unread_;
  ErrorTrap trap_{"cannot decode the PNG"};
  png_structp codec_ = nullptr;
  png_infop info_ = nullptr;
  StoredImage stored_;
  int passes_ = 0;
};

void AppendBytes(png_structp codec, png_bytep bytes, size_t count) {
  static_cast<std::string*>(png_get_io_ptr(codec))->append(reinterpret_cast<char*>(bytes), count);
}

}  // namespace

std::unique_ptr<Decoder> MakePngDecoder(std::string_view file) {
  return std::make_unique<PngDecoder>(file);
}

absl::StatusOr<std::string> EncodePng(const Tensor& image) {
  constexpr std::array kColorTypes = {PNG_COLOR_TYPE_GRAY, PNG_COLOR_TYPE_GRAY_ALPHA,
                                      PNG_COLOR_TYPE_RGB, PNG_COLOR_TYPE_RGB_ALPHA};
  GRIDSNIP_RETURN_IF_ERROR(image.Check("the image"));
  const Shape& shape = image.shape;
  if ((image.type != ElementType::kUint8 && image.type != ElementType::kUint16) ||
      shape.size() != 3 || image.bytes.empty() || shape[2] > std::ssize(kColorTypes) ||
      std::max(shape[0], shape[1]) > kLongestSide) {
    return Invalid("a PNG cannot hold ", Name(image.type), " of shape ", ShapeText(shape),
                   "; expected uint8 or uint16 [H,W,C] with 1 to 4 channels and sides from 1 to ",
                   kLongestSide);
  }
  const std::string pixels(image.bytes);
  std::string file;
  ErrorTrap trap("cannot encode the PNG");
  png_structp codec = nullptr;
  png_infop info = nullptr;
  const absl::Cleanup release = [&] { png_destroy_write_struct(&codec, &info); };
  GRIDSNIP_RETURN_IF_ERROR(trap.Run([&] {
    codec = png_create_write_struct(PNG_LIBPNG_VER_STRING, &trap, Fail, IgnoreWarning);
    info = png_create_info_struct(codec);
    if (info == nullptr) trap.Fail("out of memory");
    png_set_write_fn(codec, &file, AppendBytes, [](png_structp) {});
    png_set_user_limits(codec, kLongestSide, kLongestSide);
    png_set_IHDR(codec, info, shape[1], shape[0], 8 * ElementSize(image.type),
                 kColorTypes[shape[2] - 1], PNG_INTERLACE_NONE, PNG_COMPRESSION_TYPE_DEFAULT,
                 PNG_FILTER_TYPE_DEFAULT);
    png_write_info(codec, info);
    png_set_swap(codec);
    for (size_t at = 0; at < pixels.size(); at += pixels.size() / shape[0]) {
      png_write_row(codec, reinterpret_cast<png_const_bytep>(&pixels[at]));
    }
    png_write_end(codec, nullptr);
  }));
  return file;
}

}  // namespace gridsnip::codecs
