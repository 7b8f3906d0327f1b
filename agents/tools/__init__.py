"""What agents can do, apart from who may do it: that is the gate, in `routing`."""
