version: 1
providers:
  - name: local
    base_url: http://127.0.0.1:9/v1
    api_key: ${HUB_SECRET_LOCAL}
    headers:
      X-Team: support
agents:
  - name: echo
    kind: python
    description: Répète tout 🦜
    keywords:
      - echo
  - name: recall
    kind: python
    routed: false
  - name: caller
    kind: python
    routed: false
    tools:
      - pay
      - find
    side_effects: true
  - name: orders
    kind: python
    tools:
      - lookup_order
      - issue_refund
      - send_email
      - delete_order
    keywords:
      - order
  - name: house
    kind: python
    target: home_control
    tools:
      - house_state
      - set_device
      - set_thermostat
      - start_timer
      - cancel_timer
    keywords:
      - light
      - timer
  - name: poet
    kind: llm
    model: poet
    prompt: |-
      You write verse.
      Keep it short.
    examples:
      - Write a poem about the sea
      - Compose a sonnet
  - name: billing
    kind: llm
    provider: local
    model: llama3.2
    stand_in: echo
    timeout: 5.0
    breaker:
      failures: 1
      open_seconds: 300.0
    keywords:
      - invoice
  - name: workers
    kind: http
    enabled: false
    routed: false
    pattern: worker-[0-9]+
    url: http://127.0.0.1:9/agent
    remote_id: '{id}'
    headers:
      X-User: '{user}'
  - name: translator
    kind: a2a
    enabled: false
    url: http://127.0.0.1:9
  - name: fallback
    kind: python
    description: Gets what no other agent fits
  - name: quiet
    kind: python
    routed: false
    target: caller
    tools:
      - find
    log_text: false
mcp_servers:
  - name: files
    url: http://127.0.0.1:9/mcp
    timeout: 5.0
policies:
  - name: huge
    tool: pay
    when: args.amount > 1000
    effect: deny
  - name: large
    tool: pay
    when: args.amount > 100
    effect: approve
