#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>

#include "real/device/formulas.hpp"
#include "real/device/numbers.hpp"
#include "real/failure.hpp"
#include "real/rank/rank.hpp"

namespace gputwin::real {
namespace {

using Numbers = std::vector<float>;

Numbers multiplied(const Product& product, const Numbers& left, const Numbers& right) {
  const std::size_t m = product.m;
  const std::size_t n = product.n;
  const std::size_t k = product.k;
  Numbers result(product.result_elements());
  for (std::size_t at = 0; at < result.size(); ++at) {
    const std::size_t matrix = at / (m * n);
    const std::size_t row = at / n % m;
    const std::size_t column = at % n;
    for (std::size_t i = 0; i < k; ++i) {
      result[at] += left[matrix * m * k + (product.transposed == Transposed::left ? i * m + row : row * k + i)] *
                    right[matrix * k * n + (product.transposed == Transposed::right ? column * k + i : i * n + column)];
    }
  }
  return result;
}

Numbers swept(const Sweep& sweep, const Numbers& in) {
  const std::size_t count = sweep.elements();
  Numbers out(count * sweep.arrays_written());
  Numbers row_sums(sweep.rows);
  for (std::size_t i = 0; i < count; ++i) row_sums[i / sweep.width] += std::exp(in[i]);
  for (std::size_t i = 0; i < count; ++i) {
    if (sweep.kind == Sweep::Kind::combine) {
      out[i] = in[i] / 2 + in[count + i];
    } else if (sweep.kind == Sweep::Kind::softmax) {
      out[i] = std::exp(in[i]) / row_sums[i / sweep.width];
    } else {
      const AdamState next = after_adam({in[i], in[2 * count + i], in[3 * count + i]}, in[count + i]);
      out[i] = next.weight;
      out[count + i] = next.first;
      out[2 * count + i] = next.second;
    }
  }
  return out;
}

class Tester {
 public:
  explicit Tester(Device& device) : device_(device) {}

  void test(const Product& product) {
    const Numbers left = numbers(product.left_elements());
    const Numbers right = numbers(product.right_elements());
    const Precision result = working_precision(product.precision);
    const Memory out = device_.allocate(product.result_elements() * width_of(result));
    const Memory first = on_device(left, product.precision);
    const Memory second = on_device(right, product.precision);
    device_.multiply(product, first.get(), second.get(), out.get());
    compare(out, multiplied(product, left, right), result,
            fmt::format("a {} product of layout {} and batch {}", name_of(product.precision),
                        static_cast<int>(product.transposed), product.batch));
  }

  void test(const Sweep& sweep) {
    const Numbers in = numbers(sweep.elements() * sweep.arrays_read());
    const Memory out = device_.allocate(sweep.elements() * sweep.arrays_written() * width_of(sweep.precision));
    const Memory source = on_device(in, sweep.precision);
    device_.sweep(sweep, source.get(), out.get());
    constexpr auto names = std::to_array({"combine", "softmax", "adam"});
    compare(out, swept(sweep, in), sweep.precision,
            fmt::format("{} in {}", names.at(static_cast<std::size_t>(sweep.kind)), name_of(sweep.precision)));
  }

  void test_random(Precision precision) {
    constexpr std::size_t count = 100'000;
    const Memory out = device_.allocate(count * width_of(precision));
    device_.restart_clock();
    device_.fill_random(out.get(), count, precision, 1);
    const Seconds time = device_.finish();
    const Numbers values = from_device(out, count, precision);
    const auto [least, most] = std::ranges::minmax(values);
    const double mean = std::reduce(values.begin(), values.end(), 0.0) / count;
    if (least < -1 || least > -0.9 || most > 1 || most < 0.9 || !(std::abs(mean) < 0.02) || !time.positive()) {
      throw RunFailure(fmt::format("random numbers in {} run from {} to {} with a mean of {}, after {} s",
                                   name_of(precision), least, most, mean, time.value()));
    }
    ++tested_;
  }

  [[nodiscard]] int tested() const { return tested_; }

 private:
  /// Quarters from -2 to 2 are exact in every precision.
  Numbers numbers(std::size_t count) {
    Numbers values(count);
    for (float& value : values) value = static_cast<float>(generator_() % 17) / 4 - 2;
    return values;
  }

  Memory on_device(const Numbers& values, Precision precision) {
    Memory memory = device_.allocate(values.size() * width_of(precision));
    device_.upload(encoded(values, precision), memory.get());
    return memory;
  }

  Numbers from_device(const Memory& memory, std::size_t count, Precision precision) {
    std::vector<std::byte> bytes(count * width_of(precision));
    device_.download(memory.get(), bytes);
    return decoded(bytes, precision);
  }

  void compare(const Memory& memory, const Numbers& expected, Precision precision, const std::string& what) {
    const Numbers found = from_device(memory, expected.size(), precision);
    const bool narrow = width_of(precision) < 4;
    for (std::size_t i = 0; i < found.size(); ++i) {
      // The host reads the smallest fp16 numbers as zero.
      const float tolerance = narrow ? 0.01F * std::abs(expected[i]) + 7e-5F : 1e-4F * std::abs(expected[i]) + 1e-6F;
      if (std::abs(found[i] - expected[i]) <= tolerance) continue;
      throw RunFailure(fmt::format("{} gave {} for element {}, where {} is right", what, found[i], i, expected[i]));
    }
    ++tested_;
  }

  Device& device_;
  std::minstd_rand generator_;
  int tested_ = 0;
};

}  // namespace

int self_test(Device& device) {
  Tester tester(device);
  for (const Precision precision :
       {Precision::fp32, Precision::tf32, Precision::fp16, Precision::bf16, Precision::fp8}) {
    if (!device.supports(precision)) continue;
    for (const Transposed layout : {Transposed::right, Transposed::neither, Transposed::left}) {
      if (precision == Precision::fp8 && layout != Transposed::right) continue;
      for (const int batch : {1, 3}) tester.test(Product{48, 80, 32, batch, layout, precision});
    }
    if (precision == Precision::tf32 || precision == Precision::fp8) continue;
    tester.test_random(precision);
    for (const int width : {8, 136, 4104}) {
      tester.test(Sweep{Sweep::Kind::combine, precision, 5, width});
      tester.test(Sweep{Sweep::Kind::softmax, precision, 5, width});
    }
  }
  tester.test(Sweep{Sweep::Kind::adam, Precision::fp32, 5, 136});
  return tester.tested();
}

}  // namespace gputwin::real
