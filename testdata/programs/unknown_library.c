/* With -DLIBRARY, an MPI of one rank whose ABI nobody knows. Without, a program that uses it. */
#include <stdio.h>

int MPI_Init(int *argc, char ***argv), MPI_Finalize(void);
int MPI_Bcast(int *data, int count, int type, int root, int comm);

#ifdef LIBRARY
int MPI_Init(int *argc, char ***argv) { return argc || argv; }
int MPI_Finalize(void) { return 0; }
int MPI_Bcast(int *data, int count, int type, int root, int comm) {
	*data = count + type + root + comm;
	return 0;
}
#else
int main(void) {
	int data;
	MPI_Init(NULL, NULL);
	MPI_Bcast(&data, 1, 20, 300, 4000);
	printf("got %d\n", data);
	return MPI_Finalize();
}
#endif
