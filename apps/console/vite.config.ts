import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { brotliCompress, constants, gzip } from 'node:zlib';
import { defaultClientConditions, defineConfig, type Plugin } from 'vite';

/** The maximum quality, 11, takes ten times as long. */
const BROTLI_OPTIONS = { params: { [constants.BROTLI_PARAM_QUALITY]: 9 } };

/** Writes Brotli and gzip copies of scripts and styles. Browsers accept Brotli only over HTTPS or from loopback. */
const precompressPlugin: Plugin = {
  name: 'precompress',
  async writeBundle({ dir }, bundle) {
    const textAssets = Object.values(bundle).filter(({ fileName }) => /\.(js|css)$/.test(fileName));
    await Promise.all(
      textAssets.map(async (file) => {
        const content = file.type === 'chunk' ? file.code : file.source;
        const path = join(dir!, file.fileName);
        await writeFile(`${path}.br`, await promisify(brotliCompress)(content, BROTLI_OPTIONS));
        await writeFile(`${path}.gz`, await promisify(gzip)(content));
      }),
    );
  },
};

export default defineConfig({
  plugins: [precompressPlugin],
  resolve: { conditions: ['source', ...defaultClientConditions] },
  html: { cspNonce: '__NONCE__' },
  server: { proxy: { '/api': 'http://127.0.0.1:8080' } },
  build: {
    outDir: '../../dist/apps/console',
    emptyOutDir: true,
    // The first browser versions that support both CSS light-dark() and JSON.rawJSON.
    target: ['chrome123', 'firefox135', 'safari18.4'],
    // The Content-Security-Policy blocks data: URLs.
    assetsInlineLimit: 0,
    cssCodeSplit: false,
    reportCompressedSize: false,
    // React libraries contain "use client" directives, which have no effect without server rendering.
    rolldownOptions: { checks: { moduleLevelDirective: false } },
    license: { fileName: 'licenses.md' },
  },
});
