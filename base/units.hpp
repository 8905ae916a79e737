#pragma once

#include <compare>
#include <limits>

namespace gputwin::inline base {

/// A quantity is a number in base units (seconds, bytes, FLOPs, joules). The arguments are their exponents.
template <int Time, int Data, int Work, int Energy>
class Quantity {
 public:
  constexpr Quantity() = default;
  constexpr explicit Quantity(double value) : value_(value) {}

  static constexpr Quantity unlimited() { return Quantity(std::numeric_limits<double>::infinity()); }
  [[nodiscard]] constexpr double value() const { return value_; }
  [[nodiscard]] constexpr bool positive() const { return value_ > 0; }

  constexpr Quantity& operator+=(Quantity other) { return *this = *this + other; }
  constexpr Quantity& operator-=(Quantity other) { return *this = *this - other; }
  constexpr Quantity& operator*=(double factor) { return *this = *this * factor; }

  friend constexpr Quantity operator+(Quantity a, Quantity b) { return Quantity(a.value_ + b.value_); }
  friend constexpr Quantity operator-(Quantity a, Quantity b) { return Quantity(a.value_ - b.value_); }
  friend constexpr Quantity operator*(Quantity a, double factor) { return Quantity(a.value_ * factor); }
  friend constexpr Quantity operator*(double factor, Quantity a) { return a * factor; }
  friend constexpr Quantity operator/(Quantity a, double divisor) { return Quantity(a.value_ / divisor); }
  friend constexpr double operator/(Quantity a, Quantity b) { return a.value_ / b.value_; }
  friend constexpr bool operator==(Quantity a, Quantity b) { return a.value_ == b.value_; }
  friend constexpr std::partial_ordering operator<=>(Quantity a, Quantity b) { return a.value_ <=> b.value_; }

 private:
  double value_ = 0;
};

template <int T1, int D1, int W1, int E1, int T2, int D2, int W2, int E2>
constexpr auto operator*(Quantity<T1, D1, W1, E1> a, Quantity<T2, D2, W2, E2> b) {
  return Quantity<T1 + T2, D1 + D2, W1 + W2, E1 + E2>(a.value() * b.value());
}

template <int T1, int D1, int W1, int E1, int T2, int D2, int W2, int E2>
  requires(T1 != T2 || D1 != D2 || W1 != W2 || E1 != E2)
constexpr auto operator/(Quantity<T1, D1, W1, E1> a, Quantity<T2, D2, W2, E2> b) {
  return Quantity<T1 - T2, D1 - D2, W1 - W2, E1 - E2>(a.value() / b.value());
}

using Seconds = Quantity<1, 0, 0, 0>;
using Bytes = Quantity<0, 1, 0, 0>;
using Bandwidth = Quantity<-1, 1, 0, 0>;
using Flops = Quantity<0, 0, 1, 0>;
using FlopRate = Quantity<-1, 0, 1, 0>;
using Joules = Quantity<0, 0, 0, 1>;
using Watts = Quantity<-1, 0, 0, 1>;

constexpr Seconds microseconds(double count) { return Seconds(count * 1e-6); }
constexpr Seconds hours(double count) { return Seconds(count * 3600); }
constexpr Bytes mebibytes(double count) { return Bytes(count * 1024 * 1024); }
constexpr Bytes gibibytes(double count) { return mebibytes(count * 1024); }
constexpr Bandwidth gigabytes_per_second(double count) { return Bandwidth(count * 1e9); }

}  // namespace gputwin::inline base
