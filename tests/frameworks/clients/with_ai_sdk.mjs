// Vercel's AI SDK. test_sdks.py says what a client is given, and what it prints.
import { openai } from "@ai-sdk/openai";
import { Output, generateText, stepCountIs, streamText, tool } from "ai";
import { z } from "zod";

const Forecast = z.object({ city: z.string(), sky: z.string() });

async function converse(topic, typed, streamed) {
  const outcome = { answers: [], asked_about: [] };
  const weather = tool({
    description: "Give the weather in a city.",
    inputSchema: z.object({ city: z.string() }),
    execute: ({ city }) => {
      outcome.asked_about.push(city);
      return "sleet";
    },
  });
  const messages = [];
  for (const content of [`${topic}: how is the weather in Oslo?`, `${topic}: are you sure?`]) {
    messages.push({ role: "user", content });
    const options = { model: openai("auto"), messages, tools: { weather }, stopWhen: stepCountIs(3) };
    if (typed) options.output = Output.object({ schema: Forecast });
    const result = streamed ? streamText(options) : await generateText(options);
    for await (const part of result.fullStream ?? []) {
      if (part.type === "error") throw part.error;
    }
    outcome.answers.push(await (typed ? result.output : result.text));
    messages.push(...(await result.responseMessages));
  }
  return outcome;
}

for (const topic of process.argv.slice(2)) {
  for (const typed of [false, true]) {
    for (const streamed of [false, true]) {
      const outcome = await converse(topic, typed, streamed).catch((error) => ({ error: error.stack ?? error }));
      console.log(JSON.stringify({ case: [topic, typed, streamed], outcome }));
    }
  }
}
