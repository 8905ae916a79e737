#include "base/io/file_bytes.hpp"

#include <boost/endian/conversion.hpp>
#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <zlib.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <system_error>

#include "base/error.hpp"
#include "base/io/descriptor.hpp"

namespace gputwin::inline base {
namespace {

[[noreturn]] void refuse_size(std::size_t most, std::string_view when = "") {
  throw InputError(fmt::format("larger than the limit of {} MiB{}; check that this is the right file, or give a part",
                               most >> 20U, when));
}

/// Returns the size unpacked, and stops once that has passed `most`. Without `bytes` it only counts.
std::size_t unpack(std::string& packed, std::size_t most, std::string* bytes) {
  constexpr int gzip_window = MAX_WBITS + 16;
  z_stream stream{};
  int status = inflateInit2(&stream, gzip_window);
  stream.next_in = reinterpret_cast<Bytef*>(packed.data());
  stream.avail_in = static_cast<uInt>(packed.size());
  std::size_t size = 0;
  std::array<char, 1U << 16U> buffer{};
  while (status == Z_OK && size <= most) {
    stream.next_out = reinterpret_cast<Bytef*>(buffer.data());
    stream.avail_out = buffer.size();
    status = inflate(&stream, Z_NO_FLUSH);
    size += buffer.size() - stream.avail_out;
    if (bytes != nullptr) bytes->append(buffer.data(), buffer.size() - stream.avail_out);
    // Archives that were joined end to end are one archive.
    if (status == Z_STREAM_END && stream.avail_in > 0) status = inflateReset(&stream);
  }
  inflateEnd(&stream);
  if (status != Z_OK && status != Z_STREAM_END)
    throw InputError("this gzip file is damaged or cut short; copy it again");
  return size;
}

/// An archive ends with its size, but one that was cut short ends with anything, and a joined one with a part's.
std::size_t stated_size(std::string_view packed) {
  return boost::endian::load_little_u32(reinterpret_cast<const unsigned char*>(packed.end() - sizeof(std::uint32_t)));
}

std::string unpacked(std::string packed, std::size_t most) {
  const std::size_t small = std::min(most, std::size_t{16} << 20U);
  std::string bytes;
  if (unpack(packed, small, &bytes) <= small) return bytes;
  if (stated_size(packed) > most) refuse_size(most, " when unpacked, or else cut short");
  const std::size_t size = unpack(packed, most, nullptr);
  if (size > most) refuse_size(most, " when unpacked");
  bytes.clear();
  bytes.reserve(size);
  unpack(packed, size, &bytes);
  return bytes;
}

}  // namespace

std::string read_file_bytes(const std::filesystem::path& path, std::size_t most) {
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  std::string bytes;
  if (struct stat status{}; file.valid() && fstat(file.number(), &status) == 0 && S_ISREG(status.st_mode)) {
    if (static_cast<std::size_t>(status.st_size) > most) refuse_size(most);
    bytes.reserve(status.st_size);
  }
  std::string beyond;
  if (!file.valid() || !file.read_all(bytes, most) || (bytes.size() == most && !file.read_all(beyond, 1))) {
    throw InputError(fmt::format("cannot read this file ({}); check the path", std::generic_category().message(errno)));
  }
  if (bytes.size() + beyond.size() > most) refuse_size(most);
  if (bytes.starts_with("\x1F\x8B")) return unpacked(std::move(bytes), most);
  return bytes;
}

}  // namespace gputwin::inline base
