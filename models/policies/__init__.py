"""When to buy labels and when to rebuild: leafwatch's own policy, and the paper's others."""
