import { randomBytes } from 'node:crypto';
import { readFile } from 'node:fs/promises';
import { fileURLToPath } from 'node:url';
import { fastifyStatic } from '@fastify/static';
import type { FastifyInstance } from 'fastify';
import Negotiator from 'negotiator';

const CONSOLE_BUILD_URL = new URL('../console/', import.meta.url);
/** Written into the page by apps/console/vite.config.ts. */
const NONCE_PLACEHOLDER = '__NONCE__';

/** Serves the web console. Its static files expose no data, so they require no API key. */
export async function mountConsole(fastify: FastifyInstance): Promise<void> {
  await fastify.register(async (instance) => {
    instance.addHook('onRoute', (route) => {
      route.config = { ...route.config, scope: 'public' };
    });
    instance.addHook('onRequest', async (_request, reply) => {
      reply.headers({ 'x-content-type-options': 'nosniff', 'referrer-policy': 'no-referrer' });
    });
    // Asset file names contain a content hash, so the files can be cached indefinitely.
    await instance.register(fastifyStatic, {
      root: fileURLToPath(new URL('assets', CONSOLE_BUILD_URL)),
      prefix: '/assets/',
      decorateReply: false,
      index: false,
      preCompressed: true,
      immutable: true,
      maxAge: '1y',
    });
    instance.get<{ Params: { '*': string } }>('/*', async ({ params: { '*': path }, headers }, reply) => {
      const acceptsHtml = new Negotiator({ headers }).mediaTypes().includes('text/html');
      const isPageRequest = path === '' || (acceptsHtml && !/^(api|admin|health)(\/|$)/.test(path));
      if (!isPageRequest) return reply.callNotFound();
      const nonce = randomBytes(16).toString('base64');
      const page = await readFile(new URL('index.html', CONSOLE_BUILD_URL), 'utf8');
      return reply
        .type('text/html; charset=utf-8')
        .headers({ 'cache-control': 'no-store', 'content-security-policy': buildContentSecurityPolicy(nonce) })
        .send(page.replaceAll(NONCE_PLACEHOLDER, nonce));
    });
  });
}

/**
 * Returns the page's Content-Security-Policy. `nonce` allows the style sheet that the code editor injects, and no
 * script.
 */
function buildContentSecurityPolicy(nonce: string): string {
  return [
    "default-src 'none'",
    "script-src 'self'",
    `style-src 'self' 'nonce-${nonce}'`,
    "img-src 'self'",
    "font-src 'self'",
    "connect-src 'self'",
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",
  ].join('; ');
}
