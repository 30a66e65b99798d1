/* A treap, ordered by start. A node's priority is a hash of its own address. */
#include "intervals.h"

static bool outranks(const struct interval *x, const struct interval *y) { return mix(0, (word)x) > mix(0, (word)y); }
static bool precedes(const struct interval *x, const struct interval *y) { return x->start != y->start ? x->start < y->start : (word)x < (word)y; }

static struct interval *with_children(struct interval *node, struct interval *left, struct interval *right) {
	node->left = left;
	node->right = right;
	node->reach = node->end;
	if (left && left->reach > node->reach) node->reach = left->reach;
	if (right && right->reach > node->reach) node->reach = right->reach;
	return node;
}

struct interval *mt_insert_interval(struct interval *root, struct interval *added) {
	if (!root) return with_children(added, NULL, NULL);
	if (precedes(added, root)) {
		struct interval *left = mt_insert_interval(root->left, added);
		if (!outranks(left, root)) return with_children(root, left, root->right);
		return with_children(left, left->left, with_children(root, left->right, root->right));
	}
	struct interval *right = mt_insert_interval(root->right, added);
	if (!outranks(right, root)) return with_children(root, root->left, right);
	return with_children(right, with_children(root, root->left, right->left), right->right);
}

static struct interval *join(struct interval *left, struct interval *right) {
	if (!left || !right) return left ? left : right;
	if (outranks(left, right)) return with_children(left, left->left, join(left->right, right));
	return with_children(right, join(left, right->left), right->right);
}

struct interval *mt_remove_interval(struct interval *root, struct interval *removed) {
	if (root == removed) return join(root->left, root->right);
	if (precedes(removed, root)) return with_children(root, mt_remove_interval(root->left, removed), root->right);
	return with_children(root, root->left, mt_remove_interval(root->right, removed));
}

const struct interval *mt_find_overlap(const struct interval *node, int64_t start, int64_t end) {
	while (node && (node->start >= end || node->end <= start)) node = node->left && node->left->reach > start ? node->left : node->right;
	return node;
}
