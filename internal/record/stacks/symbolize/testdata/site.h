/* Each program calls site(), which stands for an MPI call, with the function that should be reported. */
#ifdef __cplusplus
extern "C"
#endif
void site(const char *function, int line);
#define SITE(function) site(function, __LINE__)
