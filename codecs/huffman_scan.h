// Follows the codes of a sequential JPEG scan (ITU-T T.81, annex F) without decoding its pixels.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "gridsnip/core/parallel_for.h"

namespace gridsnip::codecs {

struct HuffmanTable {
  // How many codes have each length from 1.
  std::span<const uint8_t, 16> counts;
  std::span<const uint8_t, 256> symbols;
};

struct HuffmanScan {
  struct Component {
    HuffmanTable dc;
    HuffmanTable ac;
    // In each unit.
    int blocks;
  };

  // From the first coded byte to the end of the file.
  std::string_view bytes;
  std::vector<Component> components;
  // Minimum coded units: in all, and between restart markers, which is 0 without those.
  int64_t units = 0;
  int64_t restart_interval = 0;
};

// Whether it has valid codes for exactly its blocks, its restart markers in order, and then the end
// marker. The time is linear in its bytes.
bool IsFlawless(const HuffmanScan& scan, ParallelFor parallel_for);

}  // namespace gridsnip::codecs
