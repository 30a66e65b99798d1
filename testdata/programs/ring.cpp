// The same calls as ring.c, on 2 ranks.
#include <mpi.h>
#include <vector>

namespace solver {
template <typename T> struct Halo {
	std::vector<T> out = std::vector<T>(16), in = std::vector<T>(16);

	__attribute__((noinline)) void exchange(int me) {
		MPI_Request request;
		for (int i = 0; i < 3; i++) {
			MPI_Irecv(in.data(), 16, MPI_DOUBLE, MPI_ANY_SOURCE, 5, MPI_COMM_WORLD, &request); // want *: calls=3 function=solver::Halo::exchange
			MPI_Send(out.data(), 10, MPI_DOUBLE, 1 - me, 5, MPI_COMM_WORLD);                   // want *: calls=3 bytes=80
			MPI_Wait(&request, MPI_STATUS_IGNORE);                                             // want 0: calls=3 got=1/5/80; 1: calls=3
		}
		MPI_Allreduce(MPI_IN_PLACE, out.data(), 2, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD); // want *: bytes=16 op=MPI_SUM
		MPI_Bcast(out.data(), 7, MPI_DOUBLE, 1, MPI_COMM_WORLD);                         // want *: bytes=56 peer=1
	}
};
} // namespace solver

// MPI starts before main and ends after it.
static struct Environment {
	Environment() { MPI_Init(nullptr, nullptr); } // want *:
	~Environment() { MPI_Finalize(); }            // want *:
} environment;

int main() {
	int me;
	MPI_Comm_rank(MPI_COMM_WORLD, &me);
	solver::Halo<double>().exchange(me);
}
