#pragma once

#include <mpi.h>

#include "core/data_type.hpp"
#include "core/reduce_op.hpp"

namespace rollcall {

/// Always of fixed width: Open MPI 4.1 compares MPI_UNSIGNED_LONG as signed. A float that MPI lacks travels as the
/// unsigned integer of its width.
MPI_Datatype mpi_type(DataType type);

/// The op that MPI applies: a sum for avg and mulsum. It is our own for the 8 and 16-bit types, since MPI lacks those
/// floats and Open MPI's 8-bit sum saturates in some elements and wraps in others.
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
