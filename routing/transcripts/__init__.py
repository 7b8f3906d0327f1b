"""What each model was given and what it said: written by reference with its decision, and put together when read."""
