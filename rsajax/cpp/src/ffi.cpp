// Spearman's kernels as an XLA custom call, for a caller's `jit` on CPU.
//
// Operands: layers [draws, layers, pairs]; references [draws, references, pairs], or [draws, references, n,
// width] to standardise; rows [count, size], already clipped. Text attributes, which XLA sorts: distance,
// kernel, statistic.
#include <future>
#include <string>

#include "request.h"
#include "xla/ffi/api/c_api.h"

namespace {

Int size_of(const XLA_FFI_Buffer& buffer) {
  Int size = 1;
  for (Int axis = 0; axis < buffer.rank; ++axis) size *= buffer.dims[axis];
  return size;
}

// The buffer's own doubles, or `copy` filled from its floats.
double* doubles(const XLA_FFI_Buffer& buffer, std::vector<double>& copy) {
  if (buffer.dtype == XLA_FFI_DataType_F64) return static_cast<double*>(buffer.data);
  auto* floats = static_cast<const float*>(buffer.data);
  copy.assign(floats, floats + size_of(buffer));
  return copy.data();
}

void score(const XLA_FFI_CallFrame& frame) {
  auto operand = [&](int k) -> const XLA_FFI_Buffer& {
    return *static_cast<XLA_FFI_Buffer*>(frame.args.args[k]);
  };
  auto text = [&](int k) {
    auto* span = static_cast<XLA_FFI_ByteSpan*>(frame.attrs.attrs[k]);
    return std::string(span->ptr, span->len);
  };
  const XLA_FFI_Buffer &layers = operand(0), &references = operand(1), &rows = operand(2);
  const auto& result = *static_cast<XLA_FFI_Buffer*>(frame.rets.rets[0]);
  std::string distance = text(0), kernel = text(1), statistic = text(2);
  Int threads = *static_cast<Int*>(static_cast<XLA_FFI_Scalar*>(frame.attrs.attrs[3])->value);
  std::vector<double> x, y, scores;

  Request request{};
  request.kernel = kernel.c_str(), request.statistic = statistic.c_str();
  request.draws = layers.dims[0], request.size = rows.dims[1], request.fewest = 3;
  request.n = 1 + Int(std::sqrt(2 * double(layers.dims[2])));
  request.layers = {doubles(layers, x), nullptr, nullptr, layers.dims[1], 0, 0};
  const double* values = doubles(references, y);
  request.references =
      references.rank == 3
          ? Side{values, nullptr, nullptr, references.dims[1], 0, 0}
          : Side{nullptr, values, distance.c_str(), references.dims[1], references.dims[3], 1};
  auto scorer = make_scorer(request);

  Int count = rows.dims[0], share = ((count + threads - 1) / threads + 31) / 32 * 32;
  double* to = doubles(result, scores);
  auto part = [&](Int first) {
    auto* subsets = static_cast<const std::int32_t*>(rows.data) + first * request.size;
    scorer->score(subsets, std::min(share, count - first), {to + first, count});
  };
  std::vector<std::future<void>> others;
  for (Int first = share; first < count; first += share)
    others.push_back(std::async(std::launch::async, part, first));
  part(0);
  for (auto& other : others) other.get();
  std::copy(scores.begin(), scores.end(), static_cast<float*>(result.data));
}

}  // namespace

EXPORTED XLA_FFI_Error* rsajax_ranks_call(XLA_FFI_CallFrame* frame) try {
  // The name of this pointer's type differs between versions of jaxlib.
  if (auto* asked = frame->extension_start; asked && asked->type == XLA_FFI_Extension_Metadata) {
    // The version of the oldest supported jaxlib, not the header's, which may be newer than the one that
    // runs.
    XLA_FFI_Metadata* metadata = reinterpret_cast<XLA_FFI_Metadata_Extension*>(asked)->metadata;
    metadata->api_version = {XLA_FFI_Api_Version_STRUCT_SIZE, nullptr, 0, 3};
    metadata->traits = 0, metadata->state_type_id = {0};
    return nullptr;
  }
  score(*frame);
  return nullptr;
} catch (const std::exception& error) {
  XLA_FFI_Error_Create_Args arguments{XLA_FFI_Error_Create_Args_STRUCT_SIZE, nullptr, error.what(),
                                      XLA_FFI_Error_Code_RESOURCE_EXHAUSTED};
  return frame->api->XLA_FFI_Error_Create(&arguments);
}
