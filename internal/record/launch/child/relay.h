#pragma once

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

// relay.c

// Returns only in the recorder, a child. This process runs the job, and ends as that does.
void split_off_relay(char **argv, char **job);

// signals.c. Its sets are the kernel's, because the C library hides two signals.

#define SIGNAL_BIT(n) (UINT64_C(1) << ((n)-1))
#define ALL_SIGNALS UINT64_MAX

// Blocks every signal. From here on they wait to be taken, and none can end this process.
void hold_signals(void);
// Brings back the settings that this process was started with.
void release_signals(void);
// Takes a pending signal of the set, or one that comes within the time. Returns 0 if there is none.
int take_signal(uint64_t set, int milliseconds, siginfo_t *info);
// Whether a signal is a mere effect of what this process did, such as a write or a fork.
bool is_own_signal(const siginfo_t *info);
// Discards a signal if it is such an effect.
void discard_own_signal(int signal);
// Suffers the default action of a signal that has been raised.
void suffer_signal(int signal);
// Returns once a signal that is on its way through a process group has reached all of it.
void await_group_signals(void);
int64_t now_milliseconds(void);

// witness.c

// Starts a process that overwrites its copy of argv. Without it, every signal counts as ours alone.
void start_witness(char **argv, int descriptor_to_close);
// Whether a signal that this process has taken went to others too, or does so by the deadline.
bool witness_saw(int signal, int64_t deadline);
void dismiss_witness(void);
// Overwrites this process's copy of argv.
void take_another_name(char **argv, const char *name);

// anchor.c

// Returns only in the agent, a child. This process stays until the last of its successors has ended.
void split_off_anchor(char **argv);

// sockets.c. These leave a closed stdin, stdout or stderr closed, and raise no SIGPIPE.

bool open_socket_pair(int ends[2]);
bool send_all(int fd, const void *data, size_t size);
bool receive_all(int fd, void *data, size_t size);
