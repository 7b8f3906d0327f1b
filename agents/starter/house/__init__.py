"""The demo house: its tools, and the rules by which the `home_control` agent works them."""
