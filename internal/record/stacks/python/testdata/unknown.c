// Exports what tells an interpreter's version, and waits.
#include <stdio.h>

void Py_IsInitialized(void) {}
#ifdef VERSION
const unsigned long Py_Version = VERSION;
#endif
#ifdef DEBUG
void _Py_NegativeRefcount(void) {}
#endif
const struct {
	char cookie[8];
	unsigned long version, free_threaded, rest[16];
} _PyRuntime = {{'x', 'd', 'e', 'b', 'u', 'g', 'p', 'y'}, 0, 1, {0}};

int main(void) {
	puts("{}");
	fflush(stdout);
	return getchar();
}
