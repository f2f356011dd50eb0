import { existsSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { PAGES, readProjectFile, ROOT } from './manual.ts';

const MARKDOWN_FILES = [
  ...PAGES,
  'CHANGELOG.md',
  ...['python', 'java', 'dotnet'].map((sdk) => `libs/sdk-${sdk}/README.md`),
];

const findCaptures = (pattern: RegExp, page: string) =>
  [...readProjectFile(page).matchAll(pattern)].map(([, text]) => text!);
const listAnchors = (page: string) =>
  findCaptures(/^#+ (.*)$/gm, page).map((heading) =>
    heading
      .toLowerCase()
      .replace(/[^\w -]/g, '')
      .replaceAll(' ', '-'),
  );

describe.each(MARKDOWN_FILES)('%s', (page) => {
  it('links to files and headings that exist', () => {
    const brokenLinks = findCaptures(/\]\((?!https:)([^)]+)\)/g, page).filter((link) => {
      const [path, anchor] = link.split('#');
      const target = path ? join(dirname(page), path) : page;
      return !existsSync(join(ROOT, target)) || (anchor !== undefined && !listAnchors(target).includes(anchor));
    });

    expect(brokenLinks).toEqual([]);
  });

  it('names scripts and paths that exist', () => {
    const { scripts } = JSON.parse(readProjectFile('package.json'));
    const paths = findCaptures(/`((?:apps|libs|test|scripts|examples)\/[\w./-]+)`/g, page);

    expect(findCaptures(/npm run ([\w:-]+)/g, page).filter((name) => !(name in scripts))).toEqual([]);
    expect(paths.filter((path) => !existsSync(join(ROOT, path)))).toEqual([]);
  });
});

it('lists every page in the README, and every source page in docs/sources.md', () => {
  const sourcePages = findCaptures(/^\| \[.*?\]\((sources\/.*?)\)/gm, 'docs/sources.md').map((path) => `docs/${path}`);
  const pages = findCaptures(/^\| \[.*\]\((.*?)\)/gm, 'README.md');

  expect(new Set(['README.md', ...pages, ...sourcePages])).toEqual(new Set(PAGES));
});
