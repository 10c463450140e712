// gridsnip_torch.Cropper. `torch.ops` converts each of crop's 25 arguments on every call, which
// can take longer than a GPU takes to cut the crops; a Cropper converts its options once.

#include <torch/csrc/jit/python/pybind_utils.h>

#include <optional>
#include <utility>
#include <variant>
#include <vector>

#include "gridsnip/kernels/torch/arguments.h"
#include "gridsnip/kernels/torch/operators.h"

namespace gridsnip::ops {
namespace {

namespace py = pybind11;

using Images = std::variant<at::Tensor, std::vector<at::Tensor>>;
using MaybeTensor = std::optional<at::Tensor>;

struct Cropper {
  CropArguments options;
};

Cropper ParseOptions(const py::object& kind, const py::object& size, const py::kwargs& keywords) {
  for (const char* name : {"indices", "counts", "sizes"}) {
    if (keywords.contains(name)) {
      throw py::type_error(c10::str(name, " is an argument of each call, not of the Cropper"));
    }
  }
  const auto crop = c10::Dispatcher::singleton().findSchemaOrThrow("gridsnip::crop", "");
  const py::tuple positional = py::make_tuple(py::list(), py::none(), kind, size);
  torch::jit::Stack stack =
      torch::jit::createStackForSchema(crop.schema(), positional, keywords, std::nullopt);
  return {PopArguments(stack)};
}

template <auto kOperator>
auto Call(const Cropper& cropper, Images images, at::Tensor regions, MaybeTensor indices,
          MaybeTensor counts, MaybeTensor sizes) {
  CropArguments arguments = cropper.options;
  if (auto* image = std::get_if<at::Tensor>(&images)) {
    arguments.images.push_back(std::move(*image));
  } else {
    arguments.images = std::get<std::vector<at::Tensor>>(std::move(images));
  }
  arguments.regions = std::move(regions);
  arguments.indices = std::move(indices);
  arguments.counts = std::move(counts);
  arguments.sizes = std::move(sizes);
  return kOperator(arguments);
}

template <auto kOperator>
void DefineCall(py::class_<Cropper>& type, const char* name, const char* description) {
  type.def(name, torch::wrap_pybind_function_no_gil(Call<kOperator>), description,
           py::arg("images"), py::arg("regions"), py::arg("indices") = py::none(),
           py::arg("counts") = py::none(), py::arg("sizes") = py::none());
}

}  // namespace

PYBIND11_MODULE(_cropper, module) {
  py::class_<Cropper> type(module, "Cropper", "torch.ops.gridsnip.crop with its options fixed.");
  type.def(py::init(&ParseOptions), py::arg("kind"), py::arg("size") = py::tuple());
  DefineCall<Crop>(type, "__call__", "The crops, as torch.ops.gridsnip.crop gives them.");
  DefineCall<CropRagged>(type, "ragged", "The crops and their sizes, as crop_ragged gives them.");
}

}  // namespace gridsnip::ops
