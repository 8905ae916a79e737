#pragma once

namespace gputwin::inline base {

/// Joins lambdas for std::visit. Give each alternative its own, so that a new one does not compile until it is handled.
template <class... Cases>
struct Overloaded : Cases... {
  using Cases::operator()...;
};

template <class... Cases>
Overloaded(Cases...) -> Overloaded<Cases...>;

}  // namespace gputwin::inline base
