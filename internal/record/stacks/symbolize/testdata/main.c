#include "site.h"

void elsewhere(void);

static inline __attribute__((always_inline)) void inlined(void) { SITE("inlined"); }

__attribute__((noinline)) static void hidden(int times) {
	for (int i = 0; i < times; i++) SITE("hidden");
	inlined();
}

int main(void) {
	SITE("main");
	hidden(2);
	elsewhere();
	return 0;
}
