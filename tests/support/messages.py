"""Model-written, model-labelled messages for the starter committee. None is among its examples."""

CLEAR = {
    "research": [
        "What is the Agent Hub pattern?",
        "What is the speed of light?",
        "What is a circuit breaker?",
        "Who painted the Mona Lisa?",
        "How do black holes form?",
        "What's the population of Canada?",
        "Why do leaves change colour?",
        "When was the Eiffel Tower built?",
        "Explain how DNS works",
        "Who was Marie Curie?",
    ],
    "writer": [
        "Write a summary email about our Q4 results",
        "Write me a haiku about robots.",
        "Draft a birthday message for my colleague",
        "Tell me a joke about penguins",
        "I need a blog post on gardening",
        "Compose a complaint letter to the airline",
        "Write a limerick",
    ],
    "analyst": [
        "Compare our conversion rates month over month",
        "What is 17 times 23?",
        "How has our churn trended since January?",
        "Analyse these sales figures for anomalies",
        "Which channel gave us the best return last quarter?",
        "What's 8% of 250?",
    ],
    "home_control": [
        "Turn off the lights in the kitchen.",
        "Set the thermostat to 19",
        "Switch the fan off",
        "Start a timer for 5 minutes",
        "Are the bedroom lights on?",
        "Dim the lights",
    ],
    "orders": [
        "Where is A17?",
        "refund 100 on order A17",
        "I want my money back on B22",
        "delete A17",
        "Has my order been sent?",
        "I'd like a refund please",
    ],
    "fallback": ["Do something random.", "Hello!", "Many thanks!", "What can you help me with?"],
}

FOLLOW_UPS = {
    "writer": [
        "shorter please",
        "another one",
        "make it more formal",
        "yes",
        "Can you add a closing line?",
        "now in French",
        "try again",
        "less cheesy",
    ],
    "research": ["why?", "tell me more", "and when was that?", "are you sure?", "go on", "source?"],
    "analyst": ["and last year?", "as a table please", "what about Europe?", "why is that?", "by week"],
    "home_control": ["and the bedroom", "the hallway too", "a bit more", "kitchen"],
    "orders": ["B22", "it's A17", "yes", "and B22?"],
}
