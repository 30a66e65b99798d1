#pragma once

#include <stdint.h>

// What the relay and the recorder tell each other, over a stream socket.
enum message_kind {
	// From the recorder. The first two are followed by a command: value arguments, then its
	// environment, each ended by a zero byte.
	MESSAGE_START,  // run the command as a child, and report on it
	MESSAGE_BECOME, // be replaced by the command
	MESSAGE_EXIT,   // end with the status in value, whatever the command does, or without one
	// From the relay.
	MESSAGE_STARTED, // value is the command's process id
	MESSAGE_FAILED,  // it could not be executed
	MESSAGE_ASKED,   // value is a signal that asked the job to end
	MESSAGE_ENDED,   // value is the command's wait status
};

struct message {
	int32_t kind, value;
	uint32_t size; // of what follows
};

// The recorder's end of the socket. It is -1 in any other process.
extern int mpitrace_relay_socket;
extern int mpitrace_relay_pid;
