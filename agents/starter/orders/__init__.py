"""The demo shop: its tools, and the rules by which the `orders` agent chooses among them."""
