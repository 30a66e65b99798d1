#include "site.h"

/* Where the linker discards this, its debug information covers the addresses from zero. */
void unused(void) { __asm__(".fill 20000"); }

void elsewhere(void) { SITE("elsewhere"); }
