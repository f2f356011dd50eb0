import { once } from 'node:events';
import { type IncomingMessage, request } from 'node:http';
import { json } from 'node:stream/consumers';
import { ADMIN_KEY } from './fabric.ts';

const BOUNDARY = 'kiwi-form-boundary';

/** Starts a multipart upload whose file content the caller writes in chunks, and may leave incomplete. */
export function startUpload(url: string, fileName: string, key = ADMIN_KEY) {
  const uploadRequest = request(`${url}/api/files`, {
    method: 'POST',
    agent: false,
    headers: {
      authorization: `Bearer ${key}`,
      connection: 'keep-alive',
      'content-type': `multipart/form-data; boundary=${BOUNDARY}`,
    },
  });
  const responsePromise = once(uploadRequest, 'response').then(async ([response]: IncomingMessage[]) => ({
    status: response!.statusCode,
    body: (await json(response!)) as any,
  }));
  responsePromise.catch(() => {});
  const formatPartHeader = (disposition: string) =>
    `--${BOUNDARY}\r\nContent-Disposition: form-data; ${disposition}\r\n\r\n`;
  uploadRequest.write(formatPartHeader(`name="file"; filename="${fileName}"`));
  return {
    write: (bytes: Buffer | string) => new Promise((resolve) => uploadRequest.write(bytes, resolve)),
    abort: () => uploadRequest.destroy(),
    /** Ends the HTTP request without the multipart closing boundary. */
    endWithoutClosingBoundary: () => (uploadRequest.end(), responsePromise),
    finish(fields: Record<string, string> = {}) {
      const parts = Object.entries(fields).map(([name, value]) => `${formatPartHeader(`name="${name}"`)}${value}\r\n`);
      uploadRequest.end(`\r\n${parts.join('')}--${BOUNDARY}--\r\n`);
      return responsePromise.finally(() => uploadRequest.destroy());
    },
  };
}
