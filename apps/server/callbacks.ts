import type { IncomingHttpHeaders } from 'node:http';
import { parse as parseQueryString } from 'node:querystring';
import type { FastifyInstance, FastifyRequest } from 'fastify';
import { FabricError } from '#errors';
import { decodeText } from '#http/client';
import type { Json, JsonObject } from '#json';
import { CALLBACK_PATH, type CallbackService, type CallbackTarget } from '#saga';
import type { ProblemFilter } from './problem.filter.ts';

/** A form is parsed without a heap reservation, so its number of fields is limited. */
const MAX_FORM_FIELDS = 10_000;
/** A media type with the suffix `+json`, such as `application/cloudevents+json`. */
const JSON_SUFFIX_TYPE = /^application\/[\w.-]+\+json\s*(?:;|$)/i;

/**
 * Serves the URLs of `signalUrls`. The route is outside Nest because it needs its own hook, which verifies the token
 * before the body is read, and its own body parser.
 */
export async function mountCallbacks(
  fastify: FastifyInstance,
  callbacks: CallbackService,
  problemFilter: ProblemFilter,
): Promise<void> {
  const targetsByRequest = new WeakMap<FastifyRequest, CallbackTarget>();
  await fastify.register((instance, _options, done) => {
    instance.addContentTypeParser(
      'application/x-www-form-urlencoded',
      { parseAs: 'buffer' },
      ({ headers }: FastifyRequest, body: Buffer) => Promise.try(parseForm, body, headers),
    );
    instance.post<{ Params: { id: string; token: string } }>(
      `${CALLBACK_PATH}/:id/:token`,
      {
        config: { scope: 'public' },
        errorHandler: (error, _request, reply) => problemFilter.sendProblem(error, reply),
        onRequest: async (request) => {
          targetsByRequest.set(request, await callbacks.verifyToken(request.params.id, request.params.token));
          const { headers } = request.raw;
          if (JSON_SUFFIX_TYPE.test(headers['content-type'] ?? '')) headers['content-type'] = 'application/json';
        },
      },
      async (request) => {
        await callbacks.deliverCallback(targetsByRequest.get(request)!, (request.body ?? null) as Json);
        return { message: 'The callback was received.' };
      },
    );
    done();
  });
}

/** Returns each field as a string, or as an array of strings if it is repeated. An empty form is null. */
function parseForm(body: Buffer, headers: IncomingHttpHeaders): JsonObject | null {
  if (body.length === 0) return null;
  // Latin-1 preserves each byte until its field is decoded in the charset of Content-Type.
  const text = body.toString('latin1');
  if (text.split('&', MAX_FORM_FIELDS + 1).length > MAX_FORM_FIELDS)
    throw new FabricError('LIMIT_EXCEEDED', `The form has more than ${MAX_FORM_FIELDS} fields.`);
  const decodeField = (field: string): string => decodeText(decodePercentEscapes(field), headers);
  return { ...parseQueryString(text, '&', '=', { maxKeys: 0, decodeURIComponent: decodeField }) } as JsonObject;
}

function decodePercentEscapes(field: string): Buffer {
  return Buffer.from(
    field.replace(/%[\da-f]{2}/gi, (escape) => String.fromCharCode(Number.parseInt(escape.slice(1), 16))),
    'latin1',
  );
}
