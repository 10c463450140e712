#include "gridsnip/client/command/source_views.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <utility>

namespace gridsnip::command {
namespace {

constexpr double kLongestViewSide = 640;
constexpr int64_t kMarkWidth = 8;
constexpr std::array<Color, 8> kColors = {{{230, 57, 70},
                                           {29, 131, 226},
                                           {244, 140, 6},
                                           {26, 166, 96},
                                           {157, 78, 221},
                                           {0, 172, 193},
                                           {232, 67, 160},
                                           {150, 160, 20}}};

std::array<Point, 4> Corners(RegionKind kind, const double* v) {
  if (kind == RegionKind::kQuads) return {{{v[0], v[1]}, {v[2], v[3]}, {v[4], v[5]}, {v[6], v[7]}}};
  if (kind == RegionKind::kBoxes) return {{{v[0], v[1]}, {v[2], v[1]}, {v[2], v[3]}, {v[0], v[3]}}};
  const double cos = std::cos(v[4] * std::numbers::pi / 180);
  const double sin = std::sin(v[4] * std::numbers::pi / 180);
  const auto corner = [&](double across, double down) {
    return Point{v[0] + across * v[2] * cos - down * v[3] * sin,
                 v[1] + across * v[2] * sin + down * v[3] * cos};
  };
  return {corner(-0.5, -0.5), corner(0.5, -0.5), corner(0.5, 0.5), corner(-0.5, 0.5)};
}

std::vector<int64_t> ImageOfEachRegion(const SampleRequest& request, const SampleReply& reply) {
  if (request.indices) return request.indices->Values<int64_t>();
  std::vector<int64_t> images;
  for (int64_t i = 0; i < std::ssize(reply.sources); ++i) {
    images.insert(images.end(), reply.sources[i].regions, i);
  }
  return images;
}

std::vector<double> ScaleOfEachImage(const SampleRequest& request) {
  std::vector<double> scales;
  for (const Source& source : request.sources) {
    const auto* pixels = std::get_if<Tensor>(&source.content);
    const bool batch = pixels != nullptr && pixels->shape.size() == 4;
    scales.insert(scales.end(), batch ? pixels->shape[0] : 1, source.scale);
  }
  return scales;
}

}  // namespace

SampleRequest ViewsRequest(const SampleRequest& request, const SampleReply& reply) {
  std::vector<double> boxes;
  std::vector<Size> sizes;
  for (const SourceInfo& source : reply.sources) {
    const double height = source.size.height;
    const double width = source.size.width;
    const double shrink = std::max({height, width, kLongestViewSide}) / kLongestViewSide;
    boxes.insert(boxes.end(), {0, 0, width, height});
    sizes.push_back(
        {std::max(1L, std::lround(height / shrink)), std::max(1L, std::lround(width / shrink))});
  }
  const int64_t images = std::ssize(sizes);
  SampleRequest views = {.sources = request.sources,
                         .kind = RegionKind::kBoxes,
                         .regions = Tensor::Of({images, 4}, std::move(boxes)),
                         .counts = Tensor::Of({images}, std::vector<int64_t>(images, 1)),
                         .options = {.samples = kAutoSamples,
                                     .size = std::move(sizes),
                                     .packed = true,
                                     .output_layout = Layout::kChannelsLast},
                         .image_options = request.image_options};
  for (Source& source : views.sources) source.scale = 1;
  return views;
}

std::vector<SheetSection> OutlineRegions(const SampleRequest& request, const SampleReply& reply,
                                         std::vector<Picture> views,
                                         const std::vector<Picture>& crops) {
  std::vector<SheetSection> sections(views.size());
  for (size_t i = 0; i < views.size(); ++i) sections[i].source = std::move(views[i]);
  const std::vector<double> values = request.regions.Values<double>();
  const std::vector<int64_t> images = ImageOfEachRegion(request, reply);
  const std::vector<double> scales = ScaleOfEachImage(request);
  for (size_t region = 0; region < crops.size(); ++region) {
    const int64_t image = images[region];
    Picture& view = *sections[image].source;
    const Color color = kColors[sections[image].crops.size() % kColors.size()];

    auto corners = Corners(request.kind, &values[region * (values.size() / crops.size())]);
    for (Point& corner : corners) {
      corner.x *= scales[image] * view.size().width / reply.sources[image].size.width;
      corner.y *= scales[image] * view.size().height / reply.sources[image].size.height;
    }
    for (int i = 0; i < 4; ++i) view.DrawLine(corners[i], corners[(i + 1) % 4], color);

    const auto [height, width] = crops[region].size();
    sections[image]
        .crops.emplace_back(Size{height, kMarkWidth + width}, color)
        .Paste(crops[region], kMarkWidth, 0);
  }
  return sections;
}

}  // namespace gridsnip::command
