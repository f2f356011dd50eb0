import { globSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

export const ROOT = fileURLToPath(new URL('../..', import.meta.url));
const listPages = (pattern: string) => globSync(pattern, { cwd: ROOT }).sort();
const SOURCE_PAGES = listPages('docs/sources/*.md');
/**
 * The documentation pages, in the order in which their examples run: docs/sources.md changes a source that one of
 * `SOURCE_PAGES` registers.
 */
export const PAGES = ['README.md', ...SOURCE_PAGES, ...listPages('docs/*.md')];

export const readProjectFile = (path: string) => readFileSync(join(ROOT, path), 'utf8');

export function listCodeBlocks(page: string) {
  return [...readProjectFile(page).matchAll(/^```(\w*)\n(.*?)^```$/gms)].map(([, language, text]) => ({
    language,
    text: text!,
  }));
}

/**
 * Returns the request of each `http` block and `curl` command on `page`. If a `json` block follows the request, it is
 * `expectedBody`, a subset of the response body.
 */
export function listRequestExamples(page: string) {
  return listCodeBlocks(page).flatMap(({ language, text }, index, blocks) => {
    if (language !== 'http' && !text.startsWith('curl ')) return [];
    const nextBlock = blocks[index + 1];
    const expectedBody = nextBlock?.language === 'json' ? JSON.parse(nextBlock.text) : {};
    return [{ page, ...(language === 'http' ? parseHttpBlock(text) : parseCurlCommand(text)), expectedBody }];
  });
}

function parseHttpBlock(text: string) {
  const [, method, path, body] = /^(\w+) (\S+)\n(?:\n(.*))?$/s.exec(text)!;
  return { method: method!, path: path!, body };
}

/**
 * Parses `command`, which must have the only form of curl command that the docs use, so that the tests do not need
 * curl.
 */
export function parseCurlCommand(command: string) {
  const [, path, body, file] =
    /curl http:\/\/127\.0\.0\.1:\d+(\S+) -H "Authorization: Bearer \$KIWI_API_KEY"[\s\\]+-H 'Content-Type: application\/json' -d (?:'([^']*)'|@(\S+))/.exec(
      command,
    )!;
  return { method: 'POST', path: path!, body: body ?? readProjectFile(file!) };
}

/** Returns the cells of each body row of the first table under `heading` on `page`. */
export function readTableUnderHeading(heading: string, page: string) {
  const [, section] = readProjectFile(page).split(`\n## ${heading}\n`);
  const [table] = /(?:^\|.*\n)+/m.exec(section!)!;
  const rows = table.trim().split('\n').slice(2);
  return rows.map((row) => row.split(/\s*\|\s*/).slice(1, -1));
}
