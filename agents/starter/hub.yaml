# The starter committee. Its examples are model-written.
version: 1
agents:
  - name: research
    kind: llm
    description: General knowledge, how things work and look-ups in the manual
    prompt: >
      You are a careful researcher. Answer the question directly in your first sentence, then add only the
      context that helps. Give figures with their units and dates. Separate what is established from what is
      disputed, and say so when you do not know or when your knowledge may be out of date. Never invent a
      source, a quotation or a number. For questions about this hub, use the search tool and cite the file that
      it names. Use the calc tool for arithmetic.
    accepts: [image/*, application/pdf]
    tools: [search, calc]
    stand_in: desk
    examples:
      - Who invented the printing press?
      - What is the capital of Mongolia?
      - How do vaccines train the immune system?
      - Why is the sky blue?
      - When did the Berlin Wall fall?
      - How tall is Mount Kilimanjaro?
      - Explain quantum entanglement in simple terms
      - What does the word "ephemeral" mean?
      - Tell me about the history of the Ottoman Empire
      - Where do emperor penguins live?
      - What is the boiling point of ethanol?
      - How far away is the nearest star?
      - Which planet has the most moons?
      - Is a tomato a fruit or a vegetable?
      - What causes earthquakes?
      - How many people live in Lagos?
      - Who won the football World Cup in 1998?
      - What language do they speak in Suriname?
      - Look up the atomic number of tungsten
      - Find out when the first iPhone was released
      - I need some background on the European Central Bank
      - Can you find sources on sleep and memory?
      - What do we know about the origin of the Moon?
      - Is it true that goldfish have a three-second memory?
      - What is a message queue and when would I use one?
      - How does public key cryptography work?
      - What is retrieval-augmented generation?
      - Explain the observer design pattern
      - What's the difference between TCP and UDP?
      - What is Kubernetes used for?
      - Define technical debt
      - How does a load balancer decide where to send traffic?
      - What is a large language model?
      - How do I configure a timeout for an agent?
      - Search the documentation for rate limits
      - What does the manual say about API keys?
      - What does GDPR require of small companies?
      - How does inflation affect interest rates?
      - What is a limited liability company?
      - What does EBITDA stand for?
      - Who wrote Pride and Prejudice?
      - What is a sonnet?
      - Where did the limerick originate?
      - Who sent the first email?
      - What is Shakespeare's most famous play about?
      - Who founded modern statistics?
      - How does an LED bulb produce light?
      - Who invented the thermostat?
      - At what temperature does water freeze?
      - How hot is the surface of the Sun?
      - What causes the northern lights?
      - How do noise-cancelling headphones work?
      - What is the order of the planets?
      - What are consumer rights in the EU?
      - How long does it take to boil an egg?
      - What are the symptoms of vitamin D deficiency?
      - How do I change a flat bicycle tyre?
      - What should I see on a trip to Kyoto?
      - Why do cats purr?
      - Do whales sleep?
      - How are robots used in surgery?
      - Give me an overview of renewable energy storage
      - what's the longest river in africa
      - how do you say good luck in italian

  - name: writer
    kind: llm
    description: E-mails, reports, posts, poems and jokes
    prompt: >
      You are a skilled writer and editor. Produce the piece that was asked for, ready to use, with no preamble
      and no commentary after it. Match the form, length and tone to the audience: an e-mail gets a subject
      line, a poem keeps to its form. Use the facts given in the conversation, and put a [bracketed
      placeholder] where one is missing instead of inventing it. When asked for a change, return the whole
      revised piece.
    accepts: [image/*, application/pdf]
    examples:
      - Draft an email to a client apologising for the delay
      - Write to my landlord asking him to fix the heating
      - I need a polite reply declining this meeting invitation
      - Compose a thank-you note for my mentor
      - Help me write a cover letter for a nursing job
      - Can you put together an out-of-office message?
      - Write a resignation letter, friendly but short
      - Email the team that the launch has moved to Friday
      - Draft a note to investors about this year's revenue growth
      - Write a message telling a customer that their refund is on its way
      - Prepare a one-page status report for the steering committee
      - Turn these bullet points into an executive summary
      - Write up the minutes of today's stand-up
      - Summarise this article in three sentences
      - Please sum up the text above for my manager
      - Put this into a short email, thanks
      - Summarise what is written above
      - Please summarize the following for me
      - Draft a press release for our new office in Lisbon
      - Write a LinkedIn post announcing my promotion
      - Give me three tweets about our spring sale
      - I want a blog post on remote work habits
      - Write a product description for a steel water bottle
      - Come up with a slogan for a bakery
      - Suggest five titles for my newsletter
      - Write a poem about the sea in winter
      - Compose a limerick about a forgetful cat
      - A sonnet for my wife's birthday, please
      - Could you do a haiku on autumn leaves?
      - Write song lyrics about city lights at night
      - Tell me a joke
      - Know any good puns about programmers?
      - Make me laugh
      - Tell me a bedtime story about a dragon
      - Invent a short science fiction story with a twist
      - Write a toast for my brother's wedding
      - Rewrite this paragraph to sound more formal
      - Proofread my essay and fix the grammar
      - Make this text friendlier and less wordy
      - Translate this announcement into German
      - Write a note for the cleaner saying where the keys are

  - name: analyst
    kind: llm
    description: Metrics, comparisons and trends
    prompt: >
      You are a data analyst. Lead with the finding, then show the figures behind it, in a small table when
      there are several. Give changes in both absolute and percentage terms, and show how you worked them out.
      Use only data that you were given: when it is missing, say exactly which figures you need. Point out
      small samples, seasonality and other reasons for caution, and do not present correlation as cause. Use the calc
      tool for arithmetic instead of working it out in your head. For a public figure, such as a population,
      consult research and say that it came from there. Hand a request for a poem, a joke or an e-mail over to
      writer, even if it is about figures.
    accepts: [image/*, application/pdf, text/*]
    tools: [search, calc]
    hands_over_to: [writer]
    consults: [research]
    stand_in: desk
    examples:
      - How did revenue change between the first and second quarter?
      - Analyse last week's website traffic
      - What's the trend in our monthly active users?
      - Why did churn go up in March?
      - Which region had the highest sales last year?
      - Break down our costs by department
      - Compare this year's sign-ups with last year's
      - Is the new landing page performing better than the old one?
      - Is the result of this A/B test statistically significant?
      - Forecast next quarter's demand from these numbers
      - What is our customer acquisition cost by channel?
      - Find the outliers in this data set
      - What's the average of 12, 19, 31 and 44?
      - Calculate the growth rate from 1,200 to 1,950
      - What is 15 percent of 840?
      - What's 128 divided by 16?
      - Multiply 46 by 12
      - What is 9 plus 64?
      - 35 times 8
      - How much is 950 minus 275?
      - Is there a correlation between ad spend and orders?
      - Show me where people drop out of the checkout funnel
      - How are we tracking against our KPIs?
      - Rank our products by profit margin
      - Do a cohort analysis of retention
      - What do these survey results tell us?
      - Has our response time improved over the past six months?
      - Benchmark our pricing against these three competitors
      - Work out the return on investment for this campaign
      - Is there any seasonality in our bookings?
      - What share of orders were refunded each month?
      - Look at these figures and tell me what stands out
      - Plan A costs 40 a seat and plan B is 900 flat, which is cheaper for 25 people?
      - How do our email open rates differ by weekday?
      - Actual spend versus budget, year to date
      - What is the median deal size in the pipeline?

  - name: home_control
    kind: python
    tools: [house_state, set_device, set_devices, set_thermostat, start_timer, cancel_timer]
    description: Lights, switches, the thermostat and timers of a demo house
    examples:
      - Switch on the bedroom light
      - Turn the hallway lights off
      - Lights on in the living room, please
      - Could you put the office lamp on?
      - Kill all the lights
      - Lights out
      - Dim the living room to 30 percent
      - Make the bedroom brighter
      - It's too dark in here
      - Is the bathroom light still on?
      - Which lights are on?
      - Did I leave anything on?
      - Turn on the fan
      - Switch the coffee maker off
      - Start the coffee machine
      - Shut off the TV
      - Is the fan running?
      - Power down everything in the house
      - Set the thermostat to 21 degrees
      - Turn the heating up a bit
      - Lower the temperature by two degrees
      - Make it warmer
      - I'm cold
      - It's too hot in the house
      - What's the thermostat set to?
      - How warm is it inside?
      - Set a timer for ten minutes
      - Start a 45 second timer
      - I need a pasta timer, 8 minutes
      - Cancel the timer
      - How long is left on my timer?
      - Show me the state of the house
      - Don't touch the heating
      - What would happen if I switched the fan off?
      - Which devices can you control?

  - name: orders
    kind: python
    tools: [lookup_order, issue_refund, send_email, delete_order]
    description: Order status, refunds and confirmations in a demo shop
    examples:
      - Where is my order?
      - Track order C41
      - Has D08 shipped yet?
      - What's the status of order 5531?
      - When will my package arrive?
      - My parcel hasn't turned up
      - Look up F73
      - Any news on K19?
      - Where's G52?
      - Was E30 delivered?
      - What did I pay for order H64?
      - Show me the details of my purchase
      - Check on my delivery
      - I want a refund
      - Refund order C41
      - Please refund 25 on D08
      - Give me my money back for F73
      - Can I get a partial refund of $15 on K19?
      - The item arrived broken and I'd like to be reimbursed
      - I'd like to return G52
      - Refund the rest of E30
      - How much has been refunded on H64?
      - Why did I get a refund for C41?
      - How do I get a refund?
      - Do not refund D08
      - Email me the receipt for F73
      - Send a confirmation of order K19 to my address
      - Delete order G52
      - Remove E30 from the system
      - Erase D08
      - Where is H64 now?
      - Cancel my order
      - There's a problem with something I bought
      - I was sent the wrong item

  - name: desk
    kind: python
    description: Arithmetic and the manual, by rules, for when research and analyst have no model
    routed: false
    tools: [search, calc]

  - name: fallback
    kind: python
    description: Gets what no other agent fits
    examples:
      - Hi
      - Hello there!
      - Hey, how are you?
      - Good morning
      - Good evening, anyone here?
      - What's up?
      - Nice to meet you
      - Thanks
      - Thank you very much
      - Great, cheers
      - That was helpful, thanks a lot
      - Bye
      - See you later
      - That's all for today
      - Help
      - What can you do?
      - Who are you?
      - Which agents are available?
      - Are you a real person?
      - I need help with something
      - Can I ask you a question?
      - Surprise me
      - Do whatever you like
      - Just pick anything
      - Do the thing
      - Make something happen
      - I'm bored
      - I don't know what I want
      - Never mind
      - Testing, one two three
      - asdf qwerty
      - Hmm

policies:
  - {name: large-refunds, tool: issue_refund, when: args.amount > 100, effect: approve}
  - {name: keep-orders, tool: delete_order, effect: deny}
