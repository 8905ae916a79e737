#include "base/io/values.hpp"

#include <fmt/format.h>

#include "base/io/quantity_text.hpp"

namespace gputwin::inline base::takes {
namespace {

template <class T>
Json as_json(const T& value) {
  return Json(value);
}

Schema of_type(Json type) { return schemas::literal(Json::object({{"type", std::move(type)}})); }

Schema in_range(std::string_view type, Json least, Json most) {
  return schemas::literal(Json::object({{"type", type}, {"minimum", std::move(least)}, {"maximum", std::move(most)}}));
}

std::string_view examples_of(Seconds /*kind*/) { return "seconds, or text such as 5us, 6min or 2h"; }
std::string_view examples_of(Bytes /*kind*/) { return "bytes, or text such as 512MB or 80GiB"; }
std::string_view examples_of(Bandwidth /*kind*/) { return "a rate per direction, such as 200Gb/s or 25GB/s"; }
std::string_view examples_of(Flops /*kind*/) { return "FLOPs, or text such as 4GFLOP"; }
std::string_view examples_of(FlopRate /*kind*/) { return "a dense rate, such as 312TFLOP/s"; }
std::string_view examples_of(Watts /*kind*/) { return "watts, or text such as 300W"; }

/// The shortest exact text of a large bound has an exponent and an odd unit, as 1e+19ns has.
template <class Q>
std::string bound_text(Q bound) {
  std::string exact = exact_text(bound);
  if constexpr (!std::is_same_v<Q, Flops>) {
    if (contains(exact, "e+")) return to_text(bound);
  }
  return exact;
}

/// A schema cannot bound a text with a unit, so the description repeats the range.
template <class Q>
Json quantity_schema(QuantityRange<Q> range, bool may_be_zero) {
  std::string bounds = may_be_zero ? "zero or more" : "above zero";
  if (range.least.positive()) bounds = bound_text(range.least) + " or more";
  if (range.most.positive()) bounds += " and at most " + bound_text(range.most);
  Json schema = Json::object({{"description", fmt::format("It takes {}, and is {}.", examples_of(Q()), bounds)}});
  // A bare rate could be bits or bytes, so it is refused.
  if (std::is_same_v<Q, Bandwidth> || std::is_same_v<Q, FlopRate>) return schema.set("type", "string");
  schema.set("type", std::vector<std::string>{"string", "number"});
  schema.set(may_be_zero || range.least.positive() ? "minimum" : "exclusiveMinimum", range.least.value());
  if (range.most.positive()) schema.set("maximum", range.most.value());
  return schema;
}

template <class Q>
Value<Q> bounded_quantity(QuantityRange<Q> range, bool may_be_zero) {
  const auto read = [=](const Field& field) {
    const Q value = may_be_zero ? field.quantity_or_zero<Q>() : field.quantity<Q>();
    if (value < range.least)
      field.fail(fmt::format("use {} or more; check the number and its unit", bound_text(range.least)));
    if (range.most.positive() && value > range.most)
      field.fail(fmt::format("this is over {}; check the number and its unit", bound_text(range.most)));
    return value;
  };
  // An unlimited quantity has no spelling, and is what an absent key means.
  const auto write = [](const Q& value) { return value < Q::unlimited() ? Json(exact_text(value)) : Json(); };
  return {read, write, [=](Definitions& /*definitions*/) { return quantity_schema(range, may_be_zero); }};
}

}  // namespace

Value<bool> boolean() { return {&Field::boolean, as_json<bool>, of_type("boolean")}; }

Value<std::string> text() { return {&Field::text, as_json<std::string>, of_type("string")}; }

Value<std::string> label() {
  return {&Field::label, as_json<std::string>, of_type(std::vector<std::string>{"string", "number"})};
}

Value<double> number(double least, double most) {
  return {[=](const Field& field) { return field.number(least, most); }, as_json<double>,
          in_range("number", least, most)};
}

Value<int> integer(int least, int most) {
  return {[=](const Field& field) { return field.integer(least, most); }, as_json<int>,
          in_range("integer", least, most)};
}

Value<std::int64_t> large_integer(std::int64_t least, std::int64_t most) {
  return {[=](const Field& field) { return field.large_integer(least, most); }, as_json<std::int64_t>,
          in_range("integer", least, most)};
}

template <class Q>
Value<Q> quantity(QuantityRange<Q> range) {
  return bounded_quantity(range, false);
}

template <class Q>
Value<Q> quantity_or_zero(Q most) {
  return bounded_quantity<Q>({.most = most}, true);
}

template Value<Seconds> quantity(QuantityRange<Seconds>);
template Value<Seconds> quantity_or_zero(Seconds);
template Value<Bytes> quantity(QuantityRange<Bytes>);
template Value<Bytes> quantity_or_zero(Bytes);
template Value<Bandwidth> quantity(QuantityRange<Bandwidth>);
template Value<Bandwidth> quantity_or_zero(Bandwidth);
template Value<Flops> quantity(QuantityRange<Flops>);
template Value<Flops> quantity_or_zero(Flops);
template Value<FlopRate> quantity(QuantityRange<FlopRate>);
template Value<FlopRate> quantity_or_zero(FlopRate);
template Value<Watts> quantity(QuantityRange<Watts>);
template Value<Watts> quantity_or_zero(Watts);

Schema one_name_of(std::span<const std::string_view> names) {
  return schemas::literal(Json::object({{"enum", std::vector(names.begin(), names.end())}}));
}

}  // namespace gputwin::inline base::takes
