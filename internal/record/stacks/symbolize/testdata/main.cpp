#include "site.h"

#line 1 "/usr/include/binding.h"
static inline __attribute__((always_inline)) void binding(int line) { site("main", line); }
#line 6 "main.cpp"

namespace solver {
struct Grid {
	template <class T> __attribute__((noinline)) void exchange(T) { SITE("solver::Grid::exchange"); }
	__attribute__((always_inline)) void reduce() { SITE("solver::Grid::reduce"); }
};
__attribute__((noinline)) static void local(int) { SITE("solver::local"); }
} // namespace solver

int main(int argc, char **) {
	solver::Grid grid;
	grid.exchange(1.0);
	grid.reduce();
	solver::local(argc);
	binding(__LINE__);
}
