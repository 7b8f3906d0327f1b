# Keywords only. The first agent with a match gets the message, and `fallback` gets the rest.
version: 1
agents:
  - name: home_control
    kind: python
    description: Lights, switches and the thermostat
    keywords: [lights, lamp, thermostat, turn on, turn off]
  - name: creative
    kind: python
    description: Short poems
    keywords: [haiku, poem, verse]
  - name: knowledge
    kind: python
    description: A few facts
    keywords: [what is, who is, how fast, explain]
