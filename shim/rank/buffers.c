/* What --check adds to every call. */
#include "buffers.h"

word mt_buffers_site(const struct call *c, word site) {
	(void)c, (void)site;
	return site;
}

void mt_buffers_before(const struct call *c, const word *a, word site) {
	(void)c, (void)a, (void)site;
}

void mt_buffers_after(const struct call *c, const word *a, word site, int result) {
	(void)c, (void)a, (void)site, (void)result;
}

void mt_buffers_ended(const struct call *c, word handle, word site) {
	(void)c, (void)handle, (void)site;
}
