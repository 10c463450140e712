#pragma once

#include <algorithm>
#include <cstdint>
#include <initializer_list>
#include <random>
#include <vector>

namespace gridsnip::testing {

class Dice {
 public:
  explicit Dice(uint64_t seed) : engine_(seed) {}

  uint64_t Seed() { return engine_(); }
  int64_t Whole(int64_t low, int64_t high) { return low + engine_() % (high - low + 1); }
  // Exact in float32, as coordinates may travel in that.
  float Real(double low, double high) { return low + (high - low) * (engine_() >> 40) * 0x1p-24; }
  bool OneIn(int odds) { return Whole(1, odds) == 1; }
  template <typename T>
  T Pick(std::initializer_list<T> choices) {
    return choices.begin()[Whole(0, choices.size() - 1)];
  }
  template <typename Enum>
  Enum Any(int count = EnumNames(Enum{}).size()) {
    return static_cast<Enum>(Whole(0, count - 1));
  }
  template <typename T>
  void Shuffle(std::vector<T>& values) {
    std::ranges::shuffle(values, engine_);
  }

 private:
  std::mt19937_64 engine_;
};

}  // namespace gridsnip::testing
