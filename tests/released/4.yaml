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
  - name: hr
    kind: llm
    description: Leave and pay
    model: hr
    parameters:
      temperature: 0.2
    price:
      input: 3.0
      output: 15.0
    accepts:
      - image/*
    private: true
    keywords:
      - holiday
  - name: locked
    kind: llm
    routed: false
    model: locked
    stand_in: echo
    breaker:
      failures: 1
  - name: mirror
    kind: python
    routed: false
    accepts:
      - text/*
  - name: blocks
    kind: python
    routed: false
  - name: desk
    kind: llm
    routed: false
    model: desk
    prompt: You answer questions about IT.
    tools:
      - find
    hands_over_to:
      - poet
    consults:
      - legal
    candidate:
      prompt: Be brief.
      model: newer
  - name: legal
    kind: llm
    routed: false
    model: legal
    candidate:
      share: 0.5
      model: worse
  - name: buyer
    kind: http
    routed: false
    url: http://127.0.0.1:9/buyer
    headers:
      X-Hub-Token: '{turn_token}'
    tools:
      - pay
      - find
  - name: free
    kind: llm
    routed: false
    model: free
mcp_servers:
  - name: files
    url: http://127.0.0.1:9/mcp
    timeout: 5.0
  - name: tickets
    url: http://127.0.0.1:9/mcp
    auth: oauth
groups:
  - name: support
    agents:
      - echo
    rate: 5/minute
  - name: finance
    oidc_group: fin
    agents:
      - hr
      - echo
    daily_cost: 5.0
    team_monthly_cost: 500.0
  - name: upgraded-accounts
    agents: all
policies:
  - name: finance-pays
    tool: pay
    when: args.amount > 500
    effect: approve
    approvers:
      - finance
  - name: huge
    tool: pay
    when: args.amount > 1000
    effect: deny
  - name: large
    tool: pay
    when: args.amount > 100
    effect: approve
  - name: when-unsure
    tool: '*'
    when: route.inferred
    effect: confirm
webhooks:
  - name: ops
    url: http://127.0.0.1:9/hook
    secret: ${HUB_SECRET_HOOK}
