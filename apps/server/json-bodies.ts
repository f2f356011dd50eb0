import { setImmediate as yieldToEventLoop } from 'node:timers/promises';
import type { FastifyInstance, FastifyRequest } from 'fastify';
import { FabricError } from '#errors';
import { assertNodeCount, decodeBody, estimateBodyHeap, toBodyError } from '#http/server';
import {
  forEachNumber,
  isJsonObject,
  type Json,
  type JsonObject,
  parseJson,
  parseJsonAsWritten,
  stringifyJson,
} from '#json';
import { MAX_UNRESERVED_BYTES } from '#runtime/memory';
import type { Settings } from '#runtime';
import { BodyAdmission } from './body-admission.ts';

/** Registers a JSON body parser and a response serializer that preserve every digit of a number. */
export function registerJsonCodec(fastify: FastifyInstance, settings: Settings): void {
  const admission = new BodyAdmission(fastify, settings.maxBodyBytes);

  const parseBody = ({ url }: FastifyRequest, bytes: Buffer): Json | undefined => {
    if (bytes.length === 0) return undefined;
    const text = decodeBody(bytes);
    return url.startsWith('/api/query') ? parseQueryBody(text, settings) : parseJson(text, settings.maxJsonDepth);
  };
  const parseLargeBody = async (request: FastifyRequest, bytes: Buffer): Promise<Json | undefined> => {
    await admission.reserveHeap(request, estimateBodyHeap(bytes, settings));
    await yieldToEventLoop();
    const body = parseBody(request, bytes);
    await yieldToEventLoop();
    return body;
  };

  fastify.removeAllContentTypeParsers();
  fastify.addContentTypeParser('application/json', { parseAs: 'buffer' }, (request, bytes: Buffer, done) => {
    if (bytes.length > MAX_UNRESERVED_BYTES) {
      // Fastify accepts either a returned promise or a call of `done`.
      return parseLargeBody(request, bytes).catch((error: unknown) => Promise.reject(toBodyError(error)));
    }
    let body: Json | undefined;
    try {
      body = parseBody(request, bytes);
    } catch (error) {
      return done(toBodyError(error));
    }
    return done(null, body);
  });
  // Many clients name some content type on a POST that has no body.
  fastify.addContentTypeParser('*', { parseAs: 'buffer' }, (_request, bytes: Buffer, done) => {
    const hint = 'Send "Content-Type: application/json".';
    done(bytes.length === 0 ? null : new FabricError('UNSUPPORTED_MEDIA_TYPE', 'The body must be JSON.', { hint }));
  });
  fastify.setReplySerializer(stringifyJson);
}

/**
 * Parses a query request and preserves the literal form of numbers in `parameters`: in T-SQL, `2.0` and `2` have
 * different types.
 */
function parseQueryBody(text: string, settings: Settings): Json {
  const body = parseJson(text, settings.maxJsonDepth);
  if (!isJsonObject(body) || !isJsonObject(body.parameters)) return body;
  // Each number may become an object that keeps its text.
  let numberCount = 0;
  forEachNumber(text, () => numberCount++);
  assertNodeCount(numberCount, 'numbers', settings);
  body.parameters = (parseJsonAsWritten(text) as JsonObject).parameters!;
  return body;
}
