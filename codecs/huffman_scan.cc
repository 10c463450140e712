#include "gridsnip/codecs/huffman_scan.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <numeric>
#include <optional>
#include <string>

namespace gridsnip::codecs {
namespace {

constexpr int kLongestCode = 16;
constexpr int kCoefficients = 64;
constexpr int kFirstRestartMarker = 0xD0;
constexpr int kEndMarker = 0xD9;
// More than one block can take, so that the end is looked for only between blocks.
constexpr size_t kSpareBytes = 256;
#ifdef GRIDSNIP_FUZZED
// So that a fuzzer's small files have parts too.
constexpr int64_t kLeastPartBits = 64;
#else
constexpr int64_t kLeastPartBits = 256 << 10;
#endif
constexpr int64_t kMostParts = 8;
constexpr int64_t kKeptStarts = 256;
constexpr int kMostGuesses = 1024;

// Codes and their extra bits. A step of no bits is invalid.
struct alignas(4) Step {
  uint8_t bits = 0;
  uint8_t coefficients = 0;
  bool ends_block = false;
  // Sixteen zeros, which another coefficient must follow.
  bool only_zeros = false;
};

class Code {
 public:
  Code(const HuffmanTable& table, bool is_dc) : table_(table), is_dc_(is_dc) {
    for (uint32_t start = 0; start < runs_.size(); ++start) runs_[start] = RunAt(start);
  }

  // `bits` start at the top.
  [[nodiscard]] Step One(uint64_t bits, int longest = kLongestCode) const {
    uint64_t first = 0;
    size_t passed = 0;
    for (int length = 1; length <= longest; ++length) {
      const uint64_t rank = (bits >> (64 - length)) - first;
      const uint8_t count = table_.counts[length - 1];
      if (rank < count) return StepOf(length, table_.symbols[passed + rank]);
      passed += count;
      first = 2 * (first + count);
    }
    return {};
  }

  // As many codes as one look shows, which may be none.
  [[nodiscard]] Step Several(uint64_t bits) const { return runs_[bits >> (64 - kLookBits)]; }

 private:
  static constexpr int kLookBits = 11;

  [[nodiscard]] Step StepOf(int length, uint8_t symbol) const {
    const int extra_bits = is_dc_ ? symbol : symbol % 16;
    const int zeros = is_dc_ ? 0 : symbol / 16;
    if (extra_bits > (is_dc_ ? 11 : 10) || (extra_bits == 0 && zeros % 15 != 0)) return {};
    const bool ends_block = !is_dc_ && symbol == 0;
    return {static_cast<uint8_t>(length + extra_bits),
            static_cast<uint8_t>(ends_block ? 0 : zeros + 1), ends_block, symbol == 0xF0};
  }

  [[nodiscard]] Step RunAt(uint64_t start) const {
    Step run;
    do {
      const Step step = One(start << (64 - kLookBits) << run.bits, kLookBits - run.bits);
      if (step.bits == 0) break;
      run.bits += step.bits;
      run.coefficients += step.coefficients;
      run.ends_block = step.ends_block;
    } while (!is_dc_ && !run.ends_block && run.bits < kLookBits);
    return run;
  }

  HuffmanTable table_;
  bool is_dc_;
  std::array<Step, 1 << kLookBits> runs_;
};

// The format keeps the code of all ones free, as that is the padding.
bool IsValid(const HuffmanTable& table) {
  int64_t taken = 0;
  for (const uint8_t count : table.counts) taken = 2 * taken + count;
  return taken < 1 << kLongestCode &&
         std::reduce(table.counts.begin(), table.counts.end(), size_t{0}) <= table.symbols.size();
}

class BitReader {
  static_assert(std::endian::native == std::endian::little);

 public:
  BitReader(const char* bytes, int64_t position) : start_(bytes), next_(bytes + position / 8) {
    Peek();
    Skip(position % 8);
  }

  // At least 56 bits, from the top.
  uint64_t Peek() {
    uint64_t word = 0;
    std::memcpy(&word, next_, sizeof(word));
    bits_ |= std::byteswap(word) >> held_;
    next_ += (63 - held_) / 8;
    held_ |= 56;
    return bits_;
  }

  void Skip(unsigned count) {
    bits_ <<= count;
    held_ -= count;
  }

  [[nodiscard]] int64_t position() const { return 8 * (next_ - start_) - held_; }

 private:
  const char* start_;
  const char* next_;
  uint64_t bits_ = 0;
  unsigned held_ = 0;
};

struct Codes {
  Code dc;
  Code ac;
  int blocks;
};

bool SkipBlock(const Codes& codes, BitReader& reader) {
  Step step = codes.dc.Several(reader.Peek());
  if (step.bits == 0) step = codes.dc.One(reader.Peek());
  if (step.bits == 0) return false;
  reader.Skip(step.bits);
  for (int done = 1; done < kCoefficients && !step.ends_block; done += step.coefficients) {
    const uint64_t bits = reader.Peek();
    step = codes.ac.Several(bits);
    // A full block has no code to end it, so the run may go on into the next.
    if (step.bits == 0 || done + step.coefficients >= kCoefficients) {
      step = codes.ac.One(bits);
      if (step.bits == 0 || done + step.coefficients > kCoefficients - (step.only_zeros ? 1 : 0))
        return false;
    }
    reader.Skip(step.bits);
  }
  return true;
}

// The bits between two markers. Spare bytes follow them.
struct Interval {
  const std::vector<Codes>& components;
  const char* bytes;
  int64_t bits;

  bool SkipUnit(BitReader& reader) const {
    for (const Codes& codes : components) {
      for (int block = 0; block < codes.blocks; ++block) {
        if (!SkipBlock(codes, reader) || reader.position() > bits) return false;
      }
    }
    return true;
  }
};

// Valid units that follow one another from a guessed start. A wrong guess soon falls into step with
// the true units, and is right from there on, so threads can each take a part of one scan.
struct Trail {
  // Of the first few.
  std::vector<int64_t> starts;
  int64_t units = 0;
  int64_t end = 0;
};

// The last trail among the units that start in these bits.
Trail Follow(const Interval& interval, int64_t begin, int64_t end) {
  Trail trail;
  BitReader reader(interval.bytes, begin);
  for (int guesses = 1; reader.position() < end && guesses <= kMostGuesses;) {
    if (trail.units++ < kKeptStarts) trail.starts.push_back(reader.position());
    if (interval.SkipUnit(reader)) continue;
    ++guesses;
    trail = {};
    reader = {interval.bytes, reader.position() + 1};
  }
  trail.end = reader.position();
  return trail;
}

// None for a short interval.
std::vector<Trail> FollowParts(const Interval& interval, ParallelFor parallel_for) {
  const int64_t parts = std::min(interval.bits / kLeastPartBits, kMostParts);
  if (parts < 2) return {};
  // What starts later may be padding.
  const int64_t bits = interval.bits - 7;
  std::vector<Trail> trails(parts);
  parallel_for(parts, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      trails[i] = Follow(interval, bits * i / parts, bits * (i + 1) / parts);
    }
  });
  return trails;
}

// Whether it has exactly so many.
bool HasUnits(const Interval& interval, int64_t units, ParallelFor parallel_for) {
  BitReader reader(interval.bytes, 0);
  const auto walk_to = [&](int64_t position) {
    for (; units > 0 && reader.position() < position; --units) {
      if (!interval.SkipUnit(reader)) return false;
    }
    return true;
  };
  for (const Trail& trail : FollowParts(interval, parallel_for)) {
    for (int64_t i = 0; i < std::ssize(trail.starts); ++i) {
      if (!walk_to(trail.starts[i])) return false;
      if (reader.position() != trail.starts[i]) continue;
      units -= trail.units - i;
      reader = {interval.bytes, trail.end};
      break;
    }
  }
  return walk_to(interval.bits) && units == 0 && interval.bits - reader.position() < 8;
}

// Moves the bytes before the next marker to `coded`, and returns that marker.
std::optional<int> TakeInterval(std::string_view& bytes, std::string& coded) {
  coded.clear();
  while (true) {
    const size_t at = bytes.find('\xFF');
    if (at == bytes.npos || at + 1 == bytes.size()) return std::nullopt;
    // A zero follows each coded 0xFF.
    const int marker = static_cast<uint8_t>(bytes[at + 1]);
    coded.append(bytes.substr(0, marker == 0 ? at + 1 : at));
    bytes.remove_prefix(at + 2);
    if (marker != 0) return marker;
  }
}

}  // namespace

bool IsFlawless(const HuffmanScan& scan, ParallelFor parallel_for) {
  std::vector<Codes> components;
  components.reserve(scan.components.size());
  for (const auto& [dc, ac, blocks] : scan.components) {
    if (!IsValid(dc) || !IsValid(ac)) return false;
    components.push_back({Code(dc, /*is_dc=*/true), Code(ac, /*is_dc=*/false), blocks});
  }
  const int64_t interval = scan.restart_interval > 0 ? scan.restart_interval : scan.units;
  std::string_view bytes = scan.bytes;
  std::string coded;
  coded.reserve(bytes.size() + kSpareBytes);
  for (int64_t done = 0, restarts = 0; done < scan.units; done += interval, ++restarts) {
    const bool is_last = done + interval >= scan.units;
    if (TakeInterval(bytes, coded) != (is_last ? kEndMarker : kFirstRestartMarker + restarts % 8)) {
      return false;
    }
    const int64_t bits = 8 * std::ssize(coded);
    coded.append(kSpareBytes, '\0');
    const int64_t units = std::min(interval, scan.units - done);
    if (!HasUnits({components, coded.data(), bits}, units, parallel_for)) return false;
  }
  return true;
}

}  // namespace gridsnip::codecs
