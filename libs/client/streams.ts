export type Bytes = AsyncIterable<Uint8Array>;

/** Yields the chunks of a Node or web stream. Uses a reader for a web stream, which Safari cannot iterate over. */
export async function* readChunks(body: Bytes | ReadableStream<Uint8Array>): Bytes {
  if (!('getReader' in body)) return yield* body;
  const reader = body.getReader();
  try {
    for (let result = await reader.read(); !result.done; result = await reader.read()) yield result.value;
  } finally {
    await reader.cancel().catch(() => {});
  }
}

/** Yields, for each chunk, the lines that it completes, without their line feeds. */
export async function* readLines(bytes: Bytes): AsyncGenerator<string[]> {
  const decoder = new TextDecoder();
  let partialLine = '';
  for await (const chunk of bytes) {
    const lines = decoder.decode(chunk, { stream: true }).split('\n');
    lines[0] = partialLine + lines[0];
    partialLine = lines.pop()!;
    yield lines;
  }
}

export async function readText(bytes: Bytes): Promise<string> {
  const decoder = new TextDecoder();
  let text = '';
  for await (const chunk of bytes) text += decoder.decode(chunk, { stream: true });
  return text;
}
