# Model-written and model-labelled. "|" separates messages.
billing:
  train: >-
    Send me last month's invoice | Why was I charged twice? | I want a refund | Update my credit card |
    How much does the annual plan cost? | My payment was declined | Cancel my subscription |
    The VAT on the bill is wrong | Can I pay by bank transfer? | I need a receipt for March
  test: >-
    Where can I download my invoices? | You took too much money from my account | When do I get my money back? |
    My card has expired | Is there a cheaper plan? | The payment didn't go through | Stop renewing my membership |
    What is this extra fee?
travel:
  train: >-
    Book a flight to Rome | Find me a hotel near the station | When does the next train leave? |
    I need a rental car at the airport | Do I need a visa for India? | How much luggage can I take? |
    Move my return flight to Friday | Plan a weekend in Lisbon | I'd like a window seat |
    Which sights should I see in Kyoto?
  test: >-
    Get me a plane ticket to Madrid | I need somewhere to sleep in Vienna | Is there a night train to Paris? |
    My suitcase weighs 25 kilos, is that allowed? | Where should we go on holiday? |
    Reserve a double room for two nights | Is my passport enough to enter Turkey? | I missed my connecting flight
home:
  train: >-
    Turn off the kitchen lights | Set the heating to 21 degrees | Lock the front door | Close the blinds |
    Start the robot vacuum | Dim the bedroom lamp | Is the garage open? | Switch on the air conditioning |
    Arm the alarm system | Has the washing machine finished?
  test: >-
    Lights on in the hallway | It's too cold in the living room | Did I leave the door unlocked? | Open the curtains |
    Clean the floor while I'm out | Make the lamp brighter | Turn the heating down | Switch off the fan
code:
  train: >-
    Why does my Python script crash? | Write a function that sorts a list | How do I resolve a merge conflict? |
    This SQL query is slow | Explain recursion | The compiler reports a type error | Add unit tests for this class |
    What is a null pointer exception? | I need a regular expression for dates | Review my code
  test: >-
    My program throws an exception at startup | How do I reverse an array? | Undo my last commit |
    Which index would speed up this database table? | The loop never ends | Refactor this function |
    The tests fail after the update | Help me find the bug
health:
  train: >-
    I have a headache | Make an appointment with a doctor | How much ibuprofen can I take? | My child has a fever |
    I can't sleep at night | Is this rash an allergy? | I need a new prescription | What is normal blood pressure? |
    I've been coughing for a week | When is the flu vaccination due?
  test: >-
    My stomach hurts | I need to see a dentist | Do these pills have side effects? |
    My temperature is 39 and I'm shivering | I feel dizzy and sick | I twisted my ankle | What helps against a cough? |
    My blood pressure is too high
fallback:
  test: >-
    Who won the football match? | Tell me a joke | How tall do giraffes grow? | Give me a recipe for pancakes |
    When did the Roman Empire fall? | Recommend a good novel | How far away is the moon? | I want to learn the guitar
