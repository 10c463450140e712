// The GPU peers that Python cannot call by itself. All run on the default stream.

#include <cuda_fp16.h>
#include <nppi_geometry_transforms.h>

#include <cstdint>

namespace {

NppStreamContext DefaultStream() {
  cudaDeviceProp device;
  cudaGetDeviceProperties(&device, 0);
  return {.nMultiProcessorCount = device.multiProcessorCount,
          .nMaxThreadsPerMultiProcessor = device.maxThreadsPerMultiProcessor,
          .nMaxThreadsPerBlock = device.maxThreadsPerBlock,
          .nSharedMemPerBlock = device.sharedMemPerBlock,
          .nCudaDevAttrComputeCapabilityMajor = device.major,
          .nCudaDevAttrComputeCapabilityMinor = device.minor};
}

// A thread turns eight interleaved pixels into 16 bytes of each plane.
__global__ void NormaliseKernel(const uint2* pixels, uint4* planes, const int* valid_widths,
                                int width, int octets_per_crop, float3 scale, float3 bias) {
  const int octet = blockIdx.x * blockDim.x + threadIdx.x;
  if (octet >= octets_per_crop) return;
  const int64_t crop_start = int64_t{blockIdx.y} * octets_per_crop * 3;
  uint2 words[3];
  for (int i = 0; i < 3; ++i) words[i] = pixels[crop_start + octet * 3 + i];
  const auto* bytes = reinterpret_cast<const uint8_t*>(words);
  const int valid = valid_widths[blockIdx.y] - octet * 8 % width;
  const float scales[] = {scale.x, scale.y, scale.z};
  const float biases[] = {bias.x, bias.y, bias.z};
#pragma unroll
  for (int channel = 0; channel < 3; ++channel) {
    alignas(16) __half values[8];
#pragma unroll
    for (int i = 0; i < 8; ++i) {
      values[i] = i < valid ? bytes[i * 3 + channel] * scales[channel] + biases[channel] : 0.0F;
    }
    __stcs(planes + crop_start + channel * octets_per_crop + octet,
           *reinterpret_cast<const uint4*>(values));
  }
}

// Laid out as NVIDIA's indirect_grid_sample is: a thread for each output value, which works out its
// own coordinates, in blocks of 32 cells by 3 regions.
__global__ void BaselineKernel(const float* input, const float2* grids, const int64_t* indices,
                               float* output, int height, int width, int regions, int cells) {
  const int cell = blockIdx.x * blockDim.x + threadIdx.x;
  const int region = blockIdx.z * blockDim.y + threadIdx.y;
  const int channel = blockIdx.y;
  if (cell >= cells || region >= regions) return;
  const float2 point = grids[region * cells + cell];
  float value = 0;
  if (fabsf(point.x) <= 1 && fabsf(point.y) <= 1) {
    const float* plane = input + (indices[region] * gridDim.y + channel) * height * width;
    const float x = (point.x + 1) * 0.5F * (width - 1);
    const float y = (point.y + 1) * 0.5F * (height - 1);
    const int left = static_cast<int>(x);
    const int top = static_cast<int>(y);
    const auto along = [&](int row) {
      const float first = plane[row * width + left];
      return first + (x - left) * (plane[row * width + min(left + 1, width - 1)] - first);
    };
    const float upper = along(top);
    value = upper + (y - top) * (along(min(top + 1, height - 1)) - upper);
  }
  output[(int64_t{region} * gridDim.y + channel) * cells + cell] = value;
}

}  // namespace

// Each returns 0 on success.
extern "C" {

// `batch` is NPP's list for that kind of warp, of three-channel images.
int NppWarp(bool perspective, bool floats, int filter, NppiSize source, NppiSize crop, void* batch,
            int count) {
  static const NppStreamContext stream = DefaultStream();
  const auto run = [&]<typename Item>(NppStatus (*prepare)(Item*, unsigned, NppStreamContext),
                                      auto warp) {
    auto* items = static_cast<Item*>(batch);
    return prepare(items, count, stream) | warp(source, {0, 0, source.width, source.height},
                                                {0, 0, crop.width, crop.height}, filter, items,
                                                count, stream);
  };
  if (perspective) {
    return run(nppiWarpPerspectiveBatchInit_Ctx,
               floats ? nppiWarpPerspectiveBatch_32f_C3R_Ctx : nppiWarpPerspectiveBatch_8u_C3R_Ctx);
  }
  return run(nppiWarpAffineBatchInit_Ctx,
             floats ? nppiWarpAffineBatch_32f_C3R_Ctx : nppiWarpAffineBatch_8u_C3R_Ctx);
}

// NPP refuses a batch of one. Here `matrix` is in host memory.
int NppWarpOne(bool perspective, const uint8_t* image, NppiSize source, uint8_t* output,
               NppiSize crop, const double (*matrix)[3]) {
  static const NppStreamContext stream = DefaultStream();
  return (perspective ? nppiWarpPerspective_8u_C3R_Ctx : nppiWarpAffine_8u_C3R_Ctx)(
      image, source, 3 * source.width, {0, 0, source.width, source.height}, output, 3 * crop.width,
      {0, 0, crop.width, crop.height}, matrix, NPPI_INTER_LINEAR, stream);
}

// The width is a multiple of 8.
int Normalise(const uint2* pixels, uint4* planes, const int* valid_widths, NppiSize crop, int count,
              const float3* scale_and_bias) {
  const int octets = crop.height * crop.width / 8;
  NormaliseKernel<<<dim3((octets + 127) / 128, count), 128>>>(
      pixels, planes, valid_widths, crop.width, octets, scale_and_bias[0], scale_and_bias[1]);
  return cudaGetLastError();
}

int BaselineGridSample(const float* input, const float2* grids, const int64_t* indices,
                       float* output, NppiSize source, int channels, int regions, int cells) {
  BaselineKernel<<<dim3((cells + 31) / 32, channels, (regions + 2) / 3), dim3(32, 3)>>>(
      input, grids, indices, output, source.height, source.width, regions, cells);
  return cudaGetLastError();
}
}
