#include "real/cuda/nccl_communicator.hpp"

#include "real/device/numbers.hpp"

namespace gputwin::real {
namespace {

void check(ncclResult_t status, std::string_view call) {
  if (status == ncclSuccess) return;
  const char* detail = ncclGetLastError(nullptr);
  throw RunFailure(fmt::format("{} failed: {}. {} (NCCL_DEBUG=WARN says more)", call, ncclGetErrorString(status),
                               printable(trimmed(detail == nullptr ? "" : detail), 300)));
}

ncclDataType_t nccl_type_of(Precision precision) {
  if (precision == Precision::fp16) return ncclFloat16;
  return precision == Precision::bf16 ? ncclBfloat16 : ncclFloat32;
}

}  // namespace

std::string NcclCommunicator::make_key() {
  ncclUniqueId id{};
  check(ncclGetUniqueId(&id), "ncclGetUniqueId");
  return {reinterpret_cast<const char*>(&id), sizeof id};
}

std::string NcclCommunicator::version() {
  int code = 0;
  check(ncclGetVersion(&code), "ncclGetVersion");
  return fmt::format("{}.{}.{}", code / 10000, code / 100 % 100, code % 100);
}

NcclCommunicator::NcclCommunicator(std::string_view key, int position, int size, cudaStream_t kernels, Events& events)
    : Communicator(position, size), kernels_(kernels), events_(events), stream_(make_stream(true)) {
  ncclUniqueId id{};
  key.copy(reinterpret_cast<char*>(&id), sizeof id);
  check(ncclCommInitRank(&communicator_, size, id, position), "ncclCommInitRank");
}

Flight NcclCommunicator::start(const Transfer& transfer) {
  events_.hold(stream_.get(), events_.record(kernels_));
  const Mark begin = events_.record(stream_.get());
  enqueue(transfer);
  return flights_.emplace_back(Flight{begin, events_.record(stream_.get())});
}

void NcclCommunicator::enqueue(const Transfer& transfer) {
  const auto& [op, precision, count, in, out, to, from] = transfer;
  const ncclDataType_t type = nccl_type_of(precision);
  const std::size_t share = count / size();
  const std::size_t share_bytes = share * width_of(precision);
  const std::size_t own = share_bytes * position();
  cudaStream_t stream = stream_.get();
  switch (op) {
    case CollectiveOp::all_reduce:
      check(ncclAllReduce(in, out, count, type, ncclSum, communicator_, stream), "ncclAllReduce");
      return;
    case CollectiveOp::all_gather:
      check(ncclAllGather(in + own, out, share, type, communicator_, stream), "ncclAllGather");
      return;
    case CollectiveOp::reduce_scatter:
      check(ncclReduceScatter(in, out + own, share, type, ncclSum, communicator_, stream), "ncclReduceScatter");
      return;
    case CollectiveOp::broadcast:
      check(ncclBroadcast(in, out, count, type, 0, communicator_, stream), "ncclBroadcast");
      return;
    case CollectiveOp::reduce:
      check(ncclReduce(in, out, count, type, ncclSum, 0, communicator_, stream), "ncclReduce");
      return;
    case CollectiveOp::all_to_all:
    case CollectiveOp::send_recv:
      break;
  }
  // Sends and receives that must make progress together have to be one group.
  check(ncclGroupStart(), "ncclGroupStart");
  for (int peer = 0; op == CollectiveOp::all_to_all && peer < size(); ++peer) {
    check(ncclSend(in + share_bytes * peer, share, type, peer, communicator_, stream), "ncclSend");
    check(ncclRecv(out + share_bytes * peer, share, type, peer, communicator_, stream), "ncclRecv");
  }
  if (to) check(ncclSend(in, count, type, *to, communicator_, stream), "ncclSend");
  if (from) check(ncclRecv(out, count, type, *from, communicator_, stream), "ncclRecv");
  check(ncclGroupEnd(), "ncclGroupEnd");
}

bool NcclCommunicator::poll(Heartbeat& heartbeat) {
  ncclResult_t trouble = ncclSuccess;
  check(ncclCommGetAsyncError(communicator_, &trouble), "ncclCommGetAsyncError");
  if (trouble != ncclInProgress) check(trouble, "a transfer");
  while (!flights_.empty() && events_.reached(flights_.front().end)) {
    flights_.pop_front();
    heartbeat.advance();
  }
  return !flights_.empty() && events_.reached(flights_.front().begin);
}

void NcclCommunicator::close() {
  check(cudaStreamSynchronize(stream_.get()), "cudaStreamSynchronize");
  check(ncclCommDestroy(communicator_), "ncclCommDestroy");
  communicator_ = nullptr;
}

}  // namespace gputwin::real
