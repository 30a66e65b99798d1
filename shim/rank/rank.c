#include "rank.h"

#include <stdarg.h>
#include <stdio.h>

struct rank mt;
__thread struct mt_thread *mt_self __attribute__((tls_model("initial-exec")));

const char *mt_failure(const char *format, ...) {
	static char text[1024];
	va_list values;
	va_start(values, format);
	vsnprintf(text, sizeof text, format, values);
	va_end(values);
	return text;
}
