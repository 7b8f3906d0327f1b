"""Settings from the environment, first-run set-up, the server, logs and tracing."""
