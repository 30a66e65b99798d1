//go:build ignore

/* Probes on the TCP sockets of one job. They only read, and never change the fate of a packet. */
#include "kernel.h"
#include "shared.h"

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_endian.h>
#include <bpf/bpf_helpers.h>

#define INLINE static __always_inline
#define NO_RANK (-1)
#define EVENTS_A_SECOND 200

/* The kernel lets only programs with a GPL-compatible licence read its structures. */
char licence[] SEC("license") = "Dual BSD/GPL";

/* Whose sockets may be seen. The loader takes these from its own process, and the kernel freezes them. */
const volatile __u32 user, network_namespace;
const volatile __u64 pid_namespace_device, pid_namespace;

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct shared);
} state SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 128 << 10);
	__type(value, struct event);
} events SEC(".maps");

INLINE struct shared *get_shared(void) {
	__u32 zero = 0;
	return bpf_map_lookup_elem(&state, &zero);
}

/* bpf_skc_to_tcp_sock would allow plain loads, but some kernels refuse it the socket of a packet. */
#define TCP(sk, field) BPF_CORE_READ((struct tcp_sock *)(sk), field)

INLINE int our_device(struct net_device *dev) { return dev->nd_net.net->ns.inum == network_namespace; }

/* visible reports whether a socket is a whole TCP socket of this user in this network namespace. */
INLINE int visible(struct sock *sk) {
	if (!sk || 1 << sk->__sk_common.skc_state & (1 << TCP_TIME_WAIT | 1 << TCP_NEW_SYN_RECV))
		return 0;
	return sk->sk_uid.val == user && sk->sk_protocol == IPPROTO_TCP && sk->sk_type == SOCK_STREAM &&
	       sk->__sk_common.skc_net.net->ns.inum == network_namespace;
}

INLINE struct slot *slot_at(struct shared *shared, __u64 cookie, __u32 try) {
	__u64 index = (cookie * 0x9E3779B97F4A7C15ull >> (64 - SLOT_BITS)) + try;
	return &shared->slots[index & (SLOTS - 1)];
}

/* find returns the slot of one of the job's sockets. */
INLINE struct slot *find(struct shared *shared, struct sock *sk) {
	__u64 cookie = sk->__sk_common.skc_cookie.counter;
	if (!cookie)
		return 0;
	for (__u32 try = 0; try < SLOT_TRIES; try++) {
		struct slot *slot = slot_at(shared, cookie, try);
		if (slot->cookie == cookie)
			return slot;
	}
	return 0;
}

INLINE void claim(struct shared *shared, __u64 cookie, __s32 rank) {
	for (__u32 try = 0; try < SLOT_TRIES; try++) {
		struct slot *slot = slot_at(shared, cookie, try);
		__u64 holder = __sync_val_compare_and_swap(&slot->cookie, 0, cookie);
		if (!holder || holder == cookie) {
			slot->rank = rank;
			slot->closed = 0;
			return;
		}
	}
	__sync_fetch_and_add(&shared->lost, 1);
}

INLINE void read_ends(struct event *event, struct sock *sk) {
	struct sock_common *common = &sk->__sk_common;
	event->local_port = bpf_ntohs(TCP(sk, inet_conn.icsk_inet.inet_sport));
	event->remote_port = bpf_ntohs(common->skc_dport);
	if (common->skc_family == AF_INET) {
		event->local[2] = event->remote[2] = bpf_htonl(0xffff);
		event->local[3] = common->skc_rcv_saddr;
		event->remote[3] = common->skc_daddr;
	} else if (bpf_core_field_exists(common->skc_v6_daddr)) {
		bpf_core_read(event->local, sizeof event->local, &common->skc_v6_rcv_saddr);
		bpf_core_read(event->remote, sizeof event->remote, &common->skc_v6_daddr);
	}
}

/* emit sends an event unless this second's budget is spent. The agent polls, so nobody is woken. */
INLINE void emit(struct shared *shared, struct budget *budget, struct event *event) {
	event->at = bpf_ktime_get_ns();
	__u32 second = event->at / 1000000000;
	if (budget->second != second)
		*budget = (struct budget){.second = second};
	if (budget->spent++ >= EVENTS_A_SECOND || bpf_ringbuf_output(&events, event, sizeof *event, BPF_RB_NO_WAKEUP))
		__sync_fetch_and_add(&shared->lost, 1);
}

INLINE struct event event_of(struct slot *slot, struct sock *sk, enum kind kind, __u32 value) {
	struct event event = {
		.cookie = slot->cookie,
		.acked = TCP(sk, bytes_acked),
		.received = TCP(sk, bytes_received),
		.kind = kind,
		.rank = slot->rank,
		.ifindex = slot->ifindex,
		.value = value,
	};
	read_ends(&event, sk);
	return event;
}

INLINE void emit_fault(struct shared *shared, struct slot *slot, struct sock *sk, enum kind kind, __u32 value) {
	struct event event = event_of(slot, sk, kind, value);
	emit(shared, &shared->faults, &event);
}

/* JOB_SOCKET declares shared and slot, or returns unless the socket is the job's. */
#define JOB_SOCKET(sk)                                                                                                 \
	struct shared *shared = visible(sk) ? get_shared() : 0;                                                        \
	struct slot *slot = shared ? find(shared, sk) : 0;                                                             \
	if (!slot)                                                                                                     \
	return 0

/* current_rank serves connect and listen alone: elsewhere the current process seldom owns the socket. */
INLINE __s32 current_rank(struct shared *shared) {
	struct bpf_pidns_info ids;
	if (bpf_get_ns_current_pid_tgid(pid_namespace_device, pid_namespace, &ids, sizeof ids))
		return NO_RANK;
	struct owner *process = &shared->processes[ids.tgid % OWNERS];
	return process->key == ids.tgid ? process->rank : NO_RANK;
}

/* track_owner notes the ranks' listening ports, and claims a slot for a connection that is a rank's. */
INLINE void track_owner(struct shared *shared, struct sock *sk, int old_state, int new_state) {
	__u32 port = bpf_ntohs(TCP(sk, inet_conn.icsk_inet.inet_sport));
	struct owner *listener = &shared->listeners[port % OWNERS];
	if (new_state == TCP_SYN_SENT || new_state == TCP_LISTEN) {
		__s32 rank = current_rank(shared);
		if (rank != NO_RANK && new_state == TCP_LISTEN)
			*listener = (struct owner){port, rank};
		else if (rank != NO_RANK)
			claim(shared, bpf_get_socket_cookie(sk), rank);
	} else if (listener->key != port) {
		return;
	} else if (old_state == TCP_SYN_RECV && new_state == TCP_ESTABLISHED) {
		claim(shared, bpf_get_socket_cookie(sk), listener->rank);
	} else if (old_state == TCP_LISTEN && new_state == TCP_CLOSE) {
		listener->key = 0;
	}
}

INLINE int within_host(struct event *event) {
	int loopback = event->remote[2] == bpf_htonl(0xffff) && bpf_ntohl(event->remote[3]) >> 24 == 127;
	return loopback || !((event->local[0] ^ event->remote[0]) | (event->local[1] ^ event->remote[1]) |
			     (event->local[2] ^ event->remote[2]) | (event->local[3] ^ event->remote[3]));
}

SEC("tp_btf/inet_sock_set_state")
int set_state(__u64 *args) {
	struct sock *sk = (struct sock *)args[0];
	int old_state = args[1], new_state = args[2];
	struct shared *shared = get_shared();
	if (!visible(sk) || !shared || old_state == new_state)
		return 0;
	track_owner(shared, sk, old_state, new_state);
	struct slot *slot = find(shared, sk);
	if (!slot || new_state == TCP_SYN_SENT) /* it has no local port yet */
		return 0;
	struct event event = event_of(slot, sk, KIND_STATE, new_state);
	event.old_state = old_state;
	event.error = sk->sk_err;
	if (new_state == TCP_ESTABLISHED && within_host(&event)) {
		slot->cookie = 0; /* it will never meet a NIC */
		return 0;
	}
	emit(shared, event.error ? &shared->faults : &shared->routine, &event);
	slot->closed = new_state == TCP_CLOSE;
	return 0;
}

/* judge_size finds the largest packet that passes, by following one larger packet at a time. */
INLINE void judge_size(struct slot *slot, struct sock *sk, struct sk_buff *skb) {
	if (slot->trial_size) {
		/* Every retransmission comes by here first, so what is acknowledged by now needed none. */
		if ((__s32)(TCP(sk, snd_una) - slot->trial_end) >= 0)
			slot->largest_passed = slot->trial_size;
		else if (TCP(sk, total_retrans) == slot->trial_retrans)
			return;
		slot->trial_size = 0;
	}
	if (skb->len <= slot->largest_passed)
		return;
	unsigned char *start = BPF_CORE_READ(skb, head) + skb->transport_header;
	struct tcp_header header;
	if (bpf_probe_read_kernel(&header, sizeof header, start))
		return;
	__u32 headers = start - BPF_CORE_READ(skb, data) + (header.words >> 4) * 4;
	if (skb->len <= headers)
		return;
	slot->trial_size = skb->len;
	slot->trial_end = bpf_ntohl(header.sequence) + skb->len - headers;
	slot->trial_retrans = TCP(sk, total_retrans);
}

/* This is the only probe that runs for each packet. */
SEC("tp_btf/net_dev_start_xmit")
int transmit(__u64 *args) {
	struct sk_buff *skb = (struct sk_buff *)args[0];
	struct net_device *dev = (struct net_device *)args[1];
	if (dev->flags & IFF_LOOPBACK || !our_device(dev))
		return 0;
	struct sock *sk = skb->sk;
	JOB_SOCKET(sk);
	if (!slot->ifindex)
		slot->ifindex = dev->ifindex;
	if (slot->ifindex != (__u32)dev->ifindex) /* the same packet again, below a bond or a VLAN */
		return 0;

	slot->sent++;
	if (skb->len > dev->mtu + dev->hard_header_len) {
		slot->offloaded++;
		slot->offloaded_bytes += skb->len;
	}
	if (skb->len > slot->largest)
		slot->largest = skb->len;
	__u32 rtt_us = slot->sent % 8 == 1 ? TCP(sk, srtt_us) >> 3 : 0; /* it is smoothed over as many */
	if (rtt_us > slot->worst_rtt_us)
		slot->worst_rtt_us = rtt_us;
	judge_size(slot, sk, skb);

	__u32 shut = sk->sk_backlog.rmem_alloc.counter && !TCP(sk, rcv_wnd); /* the first is the cheaper to read */
	if (shut > slot->window_shut) {
		/* A slow reader shuts its window all the time, so report that ever more rarely. */
		__u32 times = ++slot->zero_windows;
		if (!(times & (times - 1)))
			emit_fault(shared, slot, sk, KIND_ZERO_WINDOW, times);
	}
	slot->window_shut = shut;
	return 0;
}

SEC("tp_btf/tcp_retransmit_skb")
int retransmit(__u64 *args) {
	struct sock *sk = (struct sock *)args[0];
	JOB_SOCKET(sk);
	slot->retransmitted++;
	/* The first retransmission after a timeout is the first to see the count of timeouts go up. */
	__u32 timeouts = TCP(sk, inet_conn.icsk_retransmits);
	if (timeouts && (timeouts != slot->timeouts || TCP(sk, snd_una) != slot->timeout_una))
		emit_fault(shared, slot, sk, KIND_TIMEOUT, timeouts);
	slot->timeouts = timeouts;
	slot->timeout_una = TCP(sk, snd_una);
	return 0;
}

SEC("tp_btf/tcp_send_reset")
int send_reset(__u64 *args) {
	struct sock *sk = (struct sock *)args[0];
	JOB_SOCKET(sk);
	emit_fault(shared, slot, sk, KIND_RESET_SENT, 0);
	return 0;
}

SEC("tp_btf/tcp_receive_reset")
int receive_reset(__u64 *args) {
	struct sock *sk = (struct sock *)args[0];
	JOB_SOCKET(sk);
	emit_fault(shared, slot, sk, KIND_RESET_RECEIVED, 0);
	return 0;
}

INLINE int count_drop(struct sock *sk, __u32 reason) {
	JOB_SOCKET(sk);
	__sync_fetch_and_add(&shared->drops[reason % REASONS], 1);
	if (slot->last_drop != reason + 1)
		emit_fault(shared, slot, sk, KIND_DROP, reason);
	slot->last_drop = reason + 1;
	return 0;
}

SEC("tp_btf/kfree_skb")
int drop(__u64 *args) {
	struct sk_buff *skb = (struct sk_buff *)args[0];
	struct trace_event_raw_kfree_skb *record = 0;
	struct net_device *dev = skb->dev;
	if (dev && !our_device(dev)) /* a virtual switch still knows the sender's socket */
		return 0;
	__u32 reason = 0;
	if (bpf_core_field_exists(record->reason))
		reason = args[2];
	if (reason >= REASONS)
		reason = 0;
	if (bpf_core_field_exists(record->rx_sk)) {
		struct sock *receiver = (struct sock *)args[3];
		if (receiver)
			return count_drop(receiver, reason);
	}
	return count_drop(skb->sk, reason);
}

/* A packet with a bad checksum has no socket. TCP has mostly cleared its device too, but not its route. */
SEC("tp_btf/tcp_bad_csum")
int bad_checksum(__u64 *args) {
	struct sk_buff *skb = (struct sk_buff *)args[0];
	struct dst_entry *route = (struct dst_entry *)(skb->_skb_refdst & ~1ul);
	struct net_device *dev = route ? BPF_CORE_READ(route, dev) : BPF_CORE_READ(skb, dev);
	struct shared *shared = get_shared();
	if (shared && dev && BPF_CORE_READ(dev, nd_net.net, ns.inum) == network_namespace)
		__sync_fetch_and_add(&shared->bad_checksums, 1);
	return 0;
}

SEC("tp_btf/net_dev_xmit_timeout")
int transmit_timeout(__u64 *args) {
	struct net_device *dev = (struct net_device *)args[0];
	struct shared *shared = get_shared();
	struct event event = {.kind = KIND_TRANSMIT_TIMEOUT, .ifindex = dev->ifindex};
	if (shared && our_device(dev))
		emit(shared, &shared->faults, &event);
	return 0;
}
