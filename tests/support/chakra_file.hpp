#pragma once

#include <protozero/pbf_writer.hpp>

#include <cstdint>
#include <map>
#include <string>
#include <vector>

// Tests write their own Chakra traces, with the field numbers of et_def.proto.

namespace gputwin::chakra {

inline constexpr int metadata = 1;
inline constexpr int compute = 4;
inline constexpr int send = 5;
inline constexpr int receive = 6;
inline constexpr int collective = 7;

struct Node {
  std::uint64_t id = 0;
  int type = compute;
  std::vector<std::uint64_t> after;
  std::uint64_t microseconds = 0;
  std::map<std::string, std::int64_t> attributes;
  std::string name = "node";
  std::string inputs;
};

inline std::string file_of(const std::vector<Node>& nodes) {
  std::string file(1, '\0');
  for (const Node& node : nodes) {
    std::string message;
    protozero::pbf_writer writer(message);
    if (node.id != 0) writer.add_uint64(1, node.id);
    writer.add_string(2, node.name);
    writer.add_enum(3, node.type);
    writer.add_packed_uint64(5, node.after.begin(), node.after.end());
    writer.add_uint64(7, node.microseconds);
    protozero::pbf_writer(writer, 8).add_string(1, node.inputs);
    writer.add_fixed32(99, 1);
    for (const auto& [name, value] : node.attributes) {
      protozero::pbf_writer attribute(writer, 10);
      attribute.add_string(1, name);
      attribute.add_int64(9, value);
    }
    protozero::add_varint_to_buffer(&file, message.size());
    file += message;
  }
  return file;
}

}  // namespace gputwin::chakra
