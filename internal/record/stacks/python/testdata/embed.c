// A program with Python inside it.
#include <Python.h>

__attribute__((noinline)) static int run_script(const char *path) {
	return PyRun_SimpleFile(fopen(path, "r"), path) != 0;
}

int main(int argc, char **argv) {
	Py_Initialize();
	return argc != 2 || run_script(argv[1]);
}
