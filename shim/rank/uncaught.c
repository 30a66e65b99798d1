/* Shows the agent the traceback of the exception that ends a Python program. By the time that mpi4py
 * finalizes or aborts, the interpreter has freed it, so this is one of its atexit functions. */
#define _GNU_SOURCE
#include <dlfcn.h>

#include "agent.h"
#include "uncaught.h"

static struct {
	void *(*import)(const char *name);
	void *(*new_function)(void *definition, void *self, void *module);
	void *(*call_method)(void *object, const char *name, const char *format, ...);
	void *(*from_sys)(const char *name);
	void *(*new_bool)(long value);
	void (*release)(void *object); /* takes NULL too */
	void (*clear_error)(void);
} python;

static void *show_traceback(void *self, void *unused) {
	(void)self, (void)unused;
	/* At a prompt, an exception ends nothing. */
	void *traceback = mt.forked || python.from_sys("ps1") ? NULL : python.from_sys("last_traceback");
	if (traceback) {
		PUBLISH(mt.header->traceback, (uintptr_t)traceback);
		mt_ask_for_flush();
		PUBLISH(mt.header->traceback, 0);
	}
	return python.new_bool(0);
}

static int register_at_exit(void *unused) {
	(void)unused;
	enum { METH_NOARGS = 4 };
	static struct {
		const char *name;
		void *(*function)(void *, void *);
		int flags;
		const char *doc;
	} definition = {"mpitrace", show_traceback, METH_NOARGS, NULL};
	void *module = python.import("atexit"), *function = module ? python.new_function(&definition, NULL, NULL) : NULL;
	if (function) python.release(python.call_method(module, "register", "O", function));
	python.release(function);
	python.release(module);
	python.clear_error();
	return 0;
}

#define FIND(field, name) (python.field = dlsym(RTLD_DEFAULT, name))

/* The caller may not hold the GIL, so the interpreter is asked to call back. */
void mt_watch_uncaught(void) {
	int (*call_soon)(int (*)(void *), void *) = dlsym(RTLD_DEFAULT, "Py_AddPendingCall");
	if (mt_catches_crashes() && call_soon && FIND(import, "PyImport_ImportModule") && FIND(new_function, "PyCFunction_NewEx") &&
	    FIND(call_method, "PyObject_CallMethod") && FIND(from_sys, "PySys_GetObject") && FIND(new_bool, "PyBool_FromLong") &&
	    FIND(release, "Py_DecRef") && FIND(clear_error, "PyErr_Clear"))
		call_soon(register_at_exit, NULL);
}
