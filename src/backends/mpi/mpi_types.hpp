#pragma once

#include <mpi.h>

#include "core/data_type.hpp"
#include "core/reduce_op.hpp"

namespace rollcall {

/// Always a fixed-width type, because Open MPI 4.1 compares MPI_UNSIGNED_LONG as signed. A floating-point type that MPI
/// lacks is sent as the unsigned integer of the same width.
MPI_Datatype mpi_type(DataType type);

/// The op that MPI applies, which is a sum for avg and mulsum. The 8-bit and 16-bit types get a user-defined op,
/// because MPI lacks those floats, and because Open MPI's 8-bit sum saturates in some elements and wraps in others.
class MpiOp {
public:
    MpiOp(DataType type, ReduceOp op);
    ~MpiOp();
    MpiOp(const MpiOp&) = delete;
    MpiOp& operator=(const MpiOp&) = delete;

    MPI_Op get() const { return op_; }

private:
    MPI_Op op_ = MPI_OP_NULL;
    bool is_user_defined_;
};

}  // namespace rollcall
