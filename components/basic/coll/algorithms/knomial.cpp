// Broadcast and reduction over a k-nomial tree: ceil(logk P) levels.
#include "../algorithms.hpp"

namespace basic {
namespace {

// Counted from the root, a rank's parent is the rank with its lowest non-zero digit cleared.
struct Tree {
  explicit Tree(const Builder& b) {
    const int root = b.request.root;
    const int64_t own = b.wrap(b.rank - root);
    for (int64_t weight = 1; weight < b.size; weight *= b.config.radix) {
      if (const int64_t low = own % (weight * b.config.radix); low != 0) {
        parent = b.wrap(static_cast<int>(own - low) + root);
        return;
      }
      for (int64_t child = own + weight;
           child < std::min<int64_t>(own + weight * b.config.radix, b.size); child += weight) {
        children.push_back(static_cast<int>(child) + root);
      }
    }
  }

  bool is_root() const { return parent < 0; }

  int parent = -1;
  std::vector<int> children;  // those with the smallest subtrees first
};

void broadcast(Builder& b, const Tree& tree, Place at_root) {
  if (!tree.is_root()) {
    b.recv(tree.parent, kDest, b.bytes);
    b.then();
  }
  for (auto child = tree.children.rbegin(); child != tree.children.rend(); ++child) {
    b.send(*child, tree.is_root() ? at_root : kDest, b.bytes);
  }
  if (tree.is_root()) b.copy(kDest, at_root, b.bytes);
}

void reduce(Builder& b, const Tree& tree) {
  Place sum = kSource;
  if (!tree.children.empty()) {
    const bool has_dest = tree.is_root() || b.request.op == SYSTOLE_COLL_ALLREDUCE;
    const Place result = has_dest ? kDest : b.temporary(b.bytes);
    const Place incoming = b.temporary(b.bytes);
    for (const int child : tree.children) {
      b.recv(child, incoming, b.bytes);
      b.then();
      b.reduce(result, sum, incoming, b.bytes);
      b.then();
      sum = result;
    }
  }
  tree.is_root() ? b.copy(kDest, sum, b.bytes) : b.send(tree.parent, sum, b.bytes);
  b.then();
}

}  // namespace

void build_knomial(Builder& b) {
  const Tree tree(b);
  if (b.request.op == SYSTOLE_COLL_BROADCAST) {
    broadcast(b, tree, kSource);
    return;
  }
  reduce(b, tree);
  if (b.request.op == SYSTOLE_COLL_ALLREDUCE) broadcast(b, tree, kDest);
}

}  // namespace basic
