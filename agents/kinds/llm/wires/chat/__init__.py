"""OpenAI's chat completions, which most other providers serve too, each in a dialect of its own."""
