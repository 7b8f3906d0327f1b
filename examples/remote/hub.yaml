# Agents that run elsewhere.
version: 1
providers:
  - {name: ollama, base_url: "http://127.0.0.1:11434/v1"}
agents:
  # Any OpenAI-compatible service is an llm agent with a provider of its own.
  - name: local_model
    kind: llm
    description: General questions, answered on this machine
    provider: ollama
    model: llama3.2

  # any_framework.py, or an ai-query AgentServer.
  - name: repeater
    kind: http
    description: Repeats what it is told
    url: http://127.0.0.1:9000/agent
    keywords: [repeat]
