"""The kinds of agent, each whole in one place. `registry` lists them."""
