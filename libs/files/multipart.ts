import type { IncomingMessage } from 'node:http';
import { finished } from 'node:stream/promises';
import { Busboy, type BusboyHeaders, type BusboyInstance } from '@fastify/busboy';
import type { FastifyInstance } from 'fastify';
import { FabricError, getErrorMessage } from '#errors';
import type { ContentWriter } from './file-content-store.ts';

const MULTIPART_LIMITS = { parts: 20, fieldSize: 4096 };

/** Registers a parser that passes a form to the upload route unread, so that the file can stream to disk. */
export function registerMultipartParser(fastify: FastifyInstance): void {
  fastify.addContentTypeParser('multipart/form-data', (request, _payload, done) => {
    if (request.routeOptions.url === '/api/files') return done(null, new MultipartForm(request.raw));
    done(new FabricError('UNSUPPORTED_MEDIA_TYPE', 'Only POST /api/files takes a form. This body must be JSON.'));
  });
}

/** A multipart body with one file in it. */
export class MultipartForm {
  readonly declaredBytes: number;

  constructor(private readonly request: IncomingMessage) {
    this.declaredBytes = Number(request.headers['content-length'] ?? 0);
  }

  /**
   * Passes the file's bytes to `save`, and returns the other fields. Never resolves or rejects while `save` is running.
   */
  async read(save: ContentWriter): Promise<{ fields: Record<string, string>; sentName?: string }> {
    const fields = new Map<string, string>();
    const parser = this.createParser();
    let file: { name?: string; saved: Promise<void>; stop(): void } | undefined;
    try {
      await new Promise<void>((resolve, reject) => {
        const rejectAsMalformed = (error: unknown): void => reject(createMalformedFormError(error));
        parser.on('field', (name, value) => value !== '' && fields.set(name, value));
        parser.on('file', (part, bytes, name) => {
          bytes.on('error', rejectAsMalformed);
          if (file || part !== 'file') return reject(createFilePartError());
          file = { name, saved: save(bytes.iterator({ destroyOnReturn: false })), stop: () => bytes.destroy() };
          file.saved.catch(reject);
        });
        parser.on('partsLimit', () => rejectAsMalformed(`it has more than ${MULTIPART_LIMITS.parts} parts`));
        parser.on('error', rejectAsMalformed).on('finish', resolve);
        finished(this.request).catch(rejectAsMalformed);
        this.request.pipe(parser);
      });
    } catch (error) {
      // Discards the rest of the body, because many clients read the response only after they finish sending.
      this.request.unpipe(parser).resume();
      file?.stop();
      await file?.saved.catch(() => {});
      throw error;
    }
    if (!file) throw createFilePartError();
    await file.saved;
    return { fields: Object.fromEntries(fields), sentName: file.name };
  }

  private createParser(): BusboyInstance {
    try {
      return new Busboy({
        headers: this.request.headers as BusboyHeaders,
        limits: MULTIPART_LIMITS,
        isPartAFile: (part, _type, fileName) => part === 'file' || fileName !== undefined,
      });
    } catch (error) {
      throw createMalformedFormError(error);
    }
  }
}

function createMalformedFormError(cause: unknown): FabricError {
  return new FabricError('MALFORMED_REQUEST', `The form cannot be read: ${getErrorMessage(cause)}.`);
}

function createFilePartError(): FabricError {
  return new FabricError('INVALID_FIELD', 'The form must have one file, in a part named "file".', { pointer: '/file' });
}
