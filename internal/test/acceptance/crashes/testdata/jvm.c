/* Runs Java inside a rank. The JVM learns of its null references from SIGSEGV. */
#include <dlfcn.h>
#include <mpi.h>
#include <stdio.h>

/* What is needed of jni.h, which a JRE lacks: the places of functions in the table. */
enum { FIND_CLASS = 6, EXCEPTION_CLEAR = 17, GET_STATIC_METHOD = 113, CALL_STATIC_INT = 129, EXCEPTION_CHECK = 228 };
typedef void **const *env;
#define JNI(type, function, ...) ((type)(*java)[function])(java __VA_OPT__(, ) __VA_ARGS__)

int main(int argc, char **argv) {
	MPI_Init(&argc, &argv);
	struct { int version, options; void *option; char lenient; } arguments = {.version = 0x10008};
	int (*create)(void **, env *, void *) = dlsym(dlopen(argv[1], RTLD_NOW), "JNI_CreateJavaVM");
	void *vm;
	env java;
	if (!create || create(&vm, &java, &arguments)) return 1;
	void *class = JNI(void *(*)(env, const char *), FIND_CLASS, "java/lang/Character");
	void *method = JNI(void *(*)(env, void *, const char *, const char *), GET_STATIC_METHOD, class, "codePointAt", "(Ljava/lang/CharSequence;I)I");
	int caught = 0;
	for (int i = 0; i < 1000; i++) {
		JNI(int (*)(env, void *, void *, ...), CALL_STATIC_INT, class, method, NULL, 0);
		caught += JNI(char (*)(env), EXCEPTION_CHECK);
		JNI(void (*)(env), EXCEPTION_CLEAR);
	}
	printf("caught %d exceptions\n", caught);
	MPI_Barrier(MPI_COMM_WORLD);
	return MPI_Finalize();
}
