"""Has a model write examples from the agents' descriptions. What it writes is a draft, like any other edit."""
