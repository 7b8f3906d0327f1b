"""What the load benchmarks share: a mock provider, the servers under test, and the client."""
