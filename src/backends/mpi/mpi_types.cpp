#include "backends/mpi/mpi_types.hpp"

#include "control/mpi_check.hpp"
#include "kernels/host_reduce.hpp"

namespace rollcall {
namespace {

// MPI passes a user's op no context, so each type and op needs a function of its own.
template <DataType type, ReduceOp op>
void apply(void* in, void* inout, int* count, MPI_Datatype* /*type*/) {
    kernels::combine(type, op, in, inout, *count);
}

template <DataType type>
MPI_User_function* function_for(ReduceOp op) {
    switch (op) {
        case ReduceOp::prod: return apply<type, ReduceOp::prod>;
        case ReduceOp::max: return apply<type, ReduceOp::max>;
        case ReduceOp::min: return apply<type, ReduceOp::min>;
        default: return apply<type, ReduceOp::sum>;
    }
}

MPI_User_function* function_for(DataType type, ReduceOp op) {
    switch (type) {
        case DataType::int8: return function_for<DataType::int8>(op);
        case DataType::uint8: return function_for<DataType::uint8>(op);
        case DataType::half: return function_for<DataType::half>(op);
        case DataType::bfloat16: return function_for<DataType::bfloat16>(op);
        case DataType::f8e4m3: return function_for<DataType::f8e4m3>(op);
        case DataType::f8e5m2: return function_for<DataType::f8e5m2>(op);
        default: return nullptr;
    }
}

MPI_Op built_in(ReduceOp op) {
    switch (op) {
        case ReduceOp::prod: return MPI_PROD;
        case ReduceOp::max: return MPI_MAX;
        case ReduceOp::min: return MPI_MIN;
        default: return MPI_SUM;
    }
}

}  // namespace

MPI_Datatype mpi_type(DataType type) {
    switch (type) {
        case DataType::int8: return MPI_INT8_T;
        case DataType::int32: return MPI_INT32_T;
        case DataType::uint32: return MPI_UINT32_T;
        case DataType::int64: return MPI_INT64_T;
        case DataType::uint64: return MPI_UINT64_T;
        case DataType::float32: return MPI_FLOAT;
        case DataType::float64: return MPI_DOUBLE;
        default: return bytes_of(type) == 2 ? MPI_UINT16_T : MPI_UINT8_T;
    }
}

MpiOp::MpiOp(DataType type, ReduceOp op) : op_(built_in(op)), is_user_defined_(function_for(type, op) != nullptr) {
    if (is_user_defined_) check_mpi(MPI_Op_create(function_for(type, op), /*commute=*/1, &op_), "MPI_Op_create");
}

MpiOp::~MpiOp() {
    if (is_user_defined_) MPI_Op_free(&op_);
}

}  // namespace rollcall
