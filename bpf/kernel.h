/* The few kernel fields that the probes read. CO-RE finds them by name in the running kernel. */
#pragma once

typedef unsigned char __u8;
typedef unsigned short __u16, __be16;
typedef unsigned int __u32, __be32, __wsum;
typedef unsigned long long __u64;
typedef int __s32;
typedef long long __s64;

enum { BPF_MAP_TYPE_ARRAY = 2, BPF_MAP_TYPE_RINGBUF = 27, BPF_F_MMAPABLE = 1 << 10, BPF_RB_NO_WAKEUP = 1 };
enum { TCP_ESTABLISHED = 1, TCP_SYN_SENT, TCP_SYN_RECV, TCP_TIME_WAIT = 6, TCP_CLOSE, TCP_LISTEN = 10, TCP_NEW_SYN_RECV = 12 };
enum { AF_INET = 2, SOCK_STREAM = 1, IPPROTO_TCP = 6, IFF_LOOPBACK = 8 };

struct bpf_pidns_info {
	__u32 pid, tgid;
};

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct ns_common {
	unsigned int inum;
};

struct net {
	struct ns_common ns;
};

typedef struct {
	struct net *net;
} possible_net_t;

typedef struct {
	int counter;
} atomic_t;

typedef struct {
	__s64 counter;
} atomic64_t;

typedef struct {
	__u32 val;
} kuid_t;

struct in6_addr {
	union {
		__be32 u6_addr32[4];
	} in6_u;
};

struct sock_common {
	__be32 skc_daddr, skc_rcv_saddr;
	__be16 skc_dport;
	unsigned short skc_family;
	volatile unsigned char skc_state;
	possible_net_t skc_net;
	struct in6_addr skc_v6_daddr, skc_v6_rcv_saddr;
	atomic64_t skc_cookie;
};

struct sock {
	struct sock_common __sk_common;
	struct {
		atomic_t rmem_alloc;
	} sk_backlog;
	kuid_t sk_uid;
	int sk_err;
	__u16 sk_type, sk_protocol;
};

struct inet_sock {
	struct sock sk;
	__be16 inet_sport;
};

struct inet_connection_sock {
	struct inet_sock icsk_inet;
	__u8 icsk_retransmits;
};

struct tcp_sock {
	struct inet_connection_sock inet_conn;
	__u64 bytes_acked, bytes_received;
	__u32 snd_una, rcv_wnd, srtt_us, total_retrans;
};

struct net_device {
	int ifindex;
	unsigned int mtu, flags;
	unsigned short hard_header_len;
	possible_net_t nd_net;
};

struct dst_entry {
	struct net_device *dev;
};

struct sk_buff {
	unsigned long _skb_refdst;
	struct net_device *dev;
	struct sock *sk;
	unsigned int len;
	__u16 transport_header;
	unsigned char *head, *data;
};

/* Its fields tell which arguments this kernel gives the tracepoint. */
struct trace_event_raw_kfree_skb {
	void *rx_sk;
	enum skb_drop_reason { SKB_DROP_REASON_NOT_SPECIFIED } reason;
};

#pragma clang attribute pop

/* The start of a TCP header, as it is on the wire. */
struct tcp_header {
	__be16 source, destination;
	__be32 sequence, acknowledged;
	__u8 words; /* the header's length is in the upper four bits */
};
