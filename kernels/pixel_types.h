#pragma once

#include <cstdint>
#include <type_traits>

#include "gridsnip/core/element_type.h"
#include "gridsnip/kernels/host_device.h"

namespace gridsnip {

// The C++ type of `CoordinateType`.
template <typename Pixel>
using RealFor = std::conditional_t<std::is_same_v<Pixel, double>, double, float>;

// The pixel types of a device, which brings its own two of 16 bits. Each function calls
// `visit.operator()<T>()`.
template <typename Half, typename Bfloat>
struct PixelTypes {
#ifdef __CUDACC__
#pragma nv_exec_check_disable
#endif
  template <typename Visit>
  static GRIDSNIP_SHARED auto Floating(ElementType type, Visit visit) {
    if (type == ElementType::kFloat16) return visit.template operator()<Half>();
    if (type == ElementType::kFloat32) return visit.template operator()<float>();
    if (type == ElementType::kBfloat16) return visit.template operator()<Bfloat>();
    return visit.template operator()<double>();
  }

#ifdef __CUDACC__
#pragma nv_exec_check_disable
#endif
  template <typename Visit>
  static GRIDSNIP_SHARED auto Any(ElementType type, Visit visit) {
    if (type == ElementType::kUint8) return visit.template operator()<uint8_t>();
    if (type == ElementType::kUint16) return visit.template operator()<uint16_t>();
    return Floating(type, visit);
  }
};

}  // namespace gridsnip
